"""The tools of the user's MCP servers."""

import asyncio
import re
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from byline.agent import history
from byline.agent.approvals import Deed
from byline.agent.context import images, text_files
from byline.agent.entries import Sources, SystemPrompt
from byline.agent.mcp import Connectors, ConnectorTool
from byline.agent.mcp.access import Access
from byline.agent.mcp.questions import ConnectorQuestion
from byline.agent.mcp.session import SessionConnectors, is_allowed
from byline.agent.mcp.tools import LIST_RESOURCES, READ_RESOURCE
from byline.agent.proposals import Proposal
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import (
    BaseTool,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
    Words,
)
from byline.agent.tools.tracing import Tracing
from byline.core.conversation import Tool, ToolCall
from byline.core.conversation.approval import UNATTENDED, ApprovalDecision
from byline.core.errors import BylineError
from byline.sandbox.boundary import Boundary
from byline.sandbox.tracing import Trace


class CallConnector(Deed, frozen=True):
    """A call of a connector's tool."""

    kind = "connector"
    may_last = True

    server: str
    tool: str
    arguments: dict[str, Any]

    def subject(self) -> str:
        return f"{self.server}/{self.tool}"

    def question(self) -> str:
        shown = msgspec.json.format(msgspec.json.encode(self.arguments).decode())
        return f"Call {self.subject()} with these arguments?\n{shown}"


class ConnectorCall(BaseTool):
    """Any tool of a connector's, with arguments that fit its schema."""

    tool: ConnectorTool
    arguments: dict[str, Any]
    offset: int = 0  # The first line to show of a resource, which can be read again for the rest.

    async def proposal(self, context: ToolContext) -> Proposal | None:
        return None if self.tool.is_read_only else await super().proposal(context)

    async def authorize(self, context: ToolContext) -> None:
        runtime = context.runtime
        if not (runtime.approvals.settings_count and is_allowed(self.tool, runtime.settings)):
            await context.require(CallConnector(self.tool.server, self.tool.name, self.arguments))

    async def execute(self, context: ToolContext) -> ToolOutput:
        toolset = context.runtime.get(ConnectorTools)
        connectors = await toolset.connectors()
        # A local server may change the workspace, which undo must know of.
        async with context.runtime.sandbox(writes=True) if self.tool.local else nullcontext():
            result = await connectors.call(self.tool, self.arguments, context.limits.seconds)
        pictures = [await asyncio.to_thread(images.sendable, data) for data in result.images]
        text = self._fitted(result.text, context.limits.output) or "Done, with no output."
        sources = Sources()
        if self.tool.local:
            boundary = Boundary(context.runtime.workspace, connectors.hidden)
            via = f"the connector tool {context.call.name}"
            tracing = context.runtime.get(Tracing)
            sources = await tracing.sources(text, toolset.trace, boundary, [Path("/")], via)
        return ToolOutput(text, result.is_error, tuple(pictures), sources)

    def _fitted(self, text: str, room: int) -> str:
        if not (self.offset and text):
            return history.abridged(text, room)
        data = text.replace("\0", "").encode(errors="replace")
        return text_files.page(data, self.offset, len(data), room)


class ConnectorResources(BaseTool):
    """List a connector's resources, or with `uri` read one, such as a link in its results."""

    tool_name = "connector_resources"
    tool_kind = "read"
    for_private_sessions = False
    is_read_only = True

    server: Words
    uri: str = ""
    cursor: Annotated[str, Meta(description="For the next page of a list")] = ""
    offset: Annotated[int, Meta(ge=1, description="The first line to read")] = 1

    def summary(self) -> str:
        return f"{self.server} {self.uri}"

    async def authorize(self, context: ToolContext) -> None:
        await (await self._as_call(context)).authorize(context)

    async def execute(self, context: ToolContext) -> ToolOutput:
        return await (await self._as_call(context)).execute(context)

    async def _as_call(self, context: ToolContext) -> ConnectorCall:
        connectors = await context.runtime.get(ConnectorTools).connectors()
        method, key = (READ_RESOURCE, "uri") if self.uri else (LIST_RESOURCES, "cursor")
        value = self.uri or self.cursor
        found = [*await connectors.tools(), *connectors.link_readers()]
        tools = {it.server: it for it in found if it.method == method}
        if tool := tools.get(self.server):
            return ConnectorCall(
                tool, {key: value} if value else {}, self.offset if self.uri else 0
            )
        if any(it.server == self.server for it in connectors.link_readers()):
            raise BylineError(f"{self.server} lists no resources. Give a link's `uri`.")
        raise BylineError(
            connectors.failures().get(self.server)
            or f"The connectors with resources are: {', '.join(tools) or 'none'}."
        )


class ConnectorTools(Toolset):
    """Whatever the servers in mcp.json offer, and the connections to them."""

    tools = (ConnectorResources,)

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self._access = Access(
            runtime.home,
            runtime.settings,
            runtime.store,
            runtime.session,
            runtime.privacy.boundary.workspace,
        )
        self._connectors = SessionConnectors(
            self._access, runtime.privacy, runtime.backend, runtime.warn, self._ask
        )
        self.trace: Trace | None = None
        self._tracing = AsyncExitStack()

    async def connectors(self) -> SessionConnectors:
        """A server may read a file at any time and tell of it later, so it is traced throughout."""
        if not self.trace and not self.runtime.private and self.runtime.home.connectors.exists():
            self.trace = await self._tracing.enter_async_context(self.runtime.get(Tracing).traced())
        self._connectors.privacy = self.runtime.privacy  # Each turn has a new one.
        self._access.settings = self.runtime.settings
        return self._connectors

    async def offer(self, recipient: Recipient) -> Offer:
        if recipient.small:
            return Offer()
        connectors = await self.connectors()
        if not (tools := await connectors.tools()):
            return Offer()
        return Offer(_definitions(tools, bool(connectors.link_readers())))

    async def has_more_to_offer(self, prompt: SystemPrompt, recipient: Recipient) -> bool:
        """A server that the user has signed in to since the prompt was made."""
        if recipient.small or not (signed_in := self._access.signed_in()):
            return False
        tools = await (await self.connectors()).tools(only=signed_in)
        offered = {tool.name for tool in prompt.tools}
        by_server = (_definitions([it for it in tools if it.server == name]) for name in signed_in)
        return any(own and own[0].name not in offered for own in by_server)

    async def find(self, call: ToolCall) -> ConnectorCall | None:
        if self.runtime.private:
            raise BylineError("A private session has no connectors.")
        connectors = await self.connectors()
        for tool in await connectors.tools():
            if tool.offered.name == call.name and not tool.is_for_resources:
                return ConnectorCall(tool, Connectors.check(tool, call.arguments))
        for server, failure in connectors.failures().items():
            if f"{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__" in call.name:
                raise BylineError(failure)
        return None

    async def close(self) -> None:
        await self._connectors.close()
        await self._tracing.aclose()

    async def _ask(self, question: ConnectorQuestion) -> ApprovalDecision:
        if self.runtime.is_unattended and not self.runtime.approvals.unattended_wait:
            return UNATTENDED
        return await self.runtime.approvals.ask_now(question)


def _definitions(tools: list[ConnectorTool], may_link: bool = False) -> list[Tool]:
    """One tool serves for the resources of every server."""
    offered = [it.offered for it in tools if not it.is_for_resources]
    if servers := dict.fromkeys(it.server for it in tools if it.is_for_resources):
        shared = ConnectorResources.definition()
        about = f"{shared.description} Servers with lists: {', '.join(servers)}."
        offered.append(replace(shared, description=about))
    elif may_link:
        offered.append(ConnectorResources.definition())
    return offered
