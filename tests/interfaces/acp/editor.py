"""An editor, made with the SDK's client, which validates all that it is sent."""

import asyncio

from acp import PROTOCOL_VERSION, connect_to_agent, schema

from tests.support import PATIENCE


class Editor:
    def __init__(self, workspace, reader, writer):
        self.cwd, self.updates, self.questions = str(workspace), [], []
        self.answers = []  # With none left, a question stays open.
        self.withdrawn = 0
        self.agent = connect_to_agent(self, writer, reader)

    async def __aenter__(self):
        files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
        offered = schema.ClientCapabilities(fs=files, terminal=True)  # Using one would fail.
        self.greeting = await self.agent.initialize(PROTOCOL_VERSION, offered)
        return self

    async def __aexit__(self, *_):
        await self.agent.close()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        try:
            if not self.answers:
                await asyncio.Event().wait()
        except asyncio.CancelledError:
            self.withdrawn += 1
            raise
        outcome = schema.AllowedOutcome(option_id=self.answers.pop(0))
        return schema.RequestPermissionResponse(outcome=outcome)

    async def new(self, **request):
        self.made = await self.agent.new_session(cwd=self.cwd, **{"mcp_servers": []} | request)
        self.session = self.made.session_id
        return self.session

    async def say(self, *blocks):
        self.updates.clear()
        prompt = [schema.TextContentBlock(text=it) if isinstance(it, str) else it for it in blocks]
        return await self.agent.prompt(session_id=self.session, prompt=prompt)

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition():
                await asyncio.sleep(0.01)

    def of(self, kind):
        return [it for it in self.updates if it.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(it.content.text for it in self.of(kind))

    @property
    def calls(self):
        """Each tool call as it now stands. An update must follow its call's start."""
        calls = {}
        for update in self.updates:
            if update.session_update == "tool_call":
                assert update.tool_call_id not in calls
                calls[update.tool_call_id] = update
            elif update.session_update == "tool_call_update":
                fields = update.model_fields_set - {"session_update"}
                changes = {name: getattr(update, name) for name in fields}
                calls[update.tool_call_id] = calls[update.tool_call_id].model_copy(update=changes)
        return list(calls.values())
