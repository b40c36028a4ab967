"""The real agent, tools and store around a scripted model. No process is started."""

import json
import secrets
from dataclasses import dataclass

from msgspec.structs import replace

from byline.agent import transcript, turns
from byline.agent.entries import ToolFinished, UserMessage
from byline.agent.loop import Agent
from byline.agent.tools import dispatch
from byline.core.conversation import (
    Failed,
    Failure,
    Finished,
    Message,
    Opened,
    Receipt,
    Reply,
    Text,
    TextDelta,
    ToolCall,
    Usage,
    Waiting,
    timestamp,
)
from byline.core.conversation.approval import ApprovalDecision
from byline.store.sessions import approvals


def call(tool, /, **arguments):
    return ToolCall(secrets.token_hex(4), tool, json.dumps(arguments))


@dataclass
class Fault:
    """A call that fails, perhaps after some text."""

    kind: str
    retry_after: float | None = None
    said: str = ""
    cost: float = 0
    seconds: float = 0


class FakeModel:
    """Each item of `script` is a reply: a text, a list of calls, or a `Fault`."""

    def __init__(self):
        self.script, self.requests, self.calls = [], [], []

    async def call(self, call, observe):
        self.requests.append(call.request)
        self.calls.append(call)
        if problem := _problem_with(call.request):
            return Failed(Failure("bad_request", problem))
        names = {"requested": "fake/model", "lane": "fake", "model": "fake/model", "reason": ""}
        receipt = Receipt(id=f"r-{secrets.token_hex(8)}", time=timestamp(), **names)
        observe(Opened(receipt, 200_000))
        if isinstance(reply := self.script.pop(0), Fault):
            observe(TextDelta(reply.said))
            closed = replace(
                receipt, status="error", cost=reply.cost, duration_ms=int(reply.seconds * 1000)
            )
            return Failed(Failure(reply.kind, "It failed.", retry_after=reply.retry_after), closed)
        if isinstance(reply, str):
            return Finished(
                Reply(Message("assistant", (Text(reply),)), "end", Usage(), None), receipt
            )
        return Finished(
            Reply(Message("assistant", tuple(reply)), "tool_calls", Usage(), None), receipt
        )


def _problem_with(request):
    """What every provider refuses."""
    unanswered = []
    for message in request.messages:
        for result in message.results:
            if not unanswered or result.call_id != unanswered.pop(0):
                return "A result answers no call."
            if not all(file.data for file in result.files):
                return "An image has no data."
        if unanswered and not message.results:
            return "A call has no result."
        unanswered += [call.id for call in message.calls]
    if unanswered or request.messages[-1].role != "user":
        return "The history ends with the model's turn."
    return None


class Hooks:
    def __init__(self):
        self.announced, self.waits = [], []

    def appended(self, session, start):
        pass

    def observe(self, session, event):
        if isinstance(event, ToolCall):
            self.announced.append(event)
        elif isinstance(event, Waiting):
            self.waits.append(event)

    def warn(self, text):
        pass

    async def approvals_changed(self):
        pass


class Rig:
    """One held session, stepped by hand."""

    def __init__(self, runtime, session, hooks, liveness):
        self.runtime, self.session, self.hooks, self.liveness = runtime, session, hooks, liveness
        self.model = FakeModel()
        self.slept = []
        self.agent = Agent(self.model, runtime, self._sleep)

    async def _sleep(self, seconds):
        self.slept.append(seconds)

    async def ask(self, *script, origin=None):
        """Begins a turn, and returns the state in which it comes to rest."""
        self.model.script = list(script)
        await dispatch.recover_abandoned(self.session, self.runtime)
        await turns.begin(self.session, UserMessage(Message("user", (Text("Go"),)), origin=origin))
        self.runtime.begin_turn(self.session.entries)
        return await self.go_on()

    async def go_on(self):
        while (state := await self.agent.step(self.session)) == "moved":
            pass
        return state

    async def answer(self, answer):
        decision = ApprovalDecision(answer, "api")
        await self.runtime.store.write(approvals.answer, self.liveness, self.question.id, decision)

    @property
    def question(self):
        return transcript.open_approval(self.session.entries)

    @property
    def results(self):
        return [entry for entry in self.session.entries if isinstance(entry, ToolFinished)]

    @property
    def tags(self):
        return [entry.__struct_config__.tag for entry in self.session.entries]
