"""The tools for commands that keep running, such as servers."""

import asyncio
import dataclasses
import re
from contextlib import suppress
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from byline.agent.approvals import Deed
from byline.agent.entries import AssistantMessage
from byline.agent.exposure import programs
from byline.agent.proposals import Proposal, ProposedCommand
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.background import BackgroundProcess, BackgroundProcesses
from byline.agent.tools.base import (
    ApprovalRefused,
    BaseTool,
    ToolContext,
    ToolOutput,
    Toolset,
)
from byline.agent.tools.commands import ending_of, permit, seconds_allowed, sources_of
from byline.agent.tools.tracing import Tracing
from byline.core.errors import BylineError
from byline.sandbox.boundary import PathSet
from byline.sandbox.workspace import Sandbox

_FIRST_WORDS_SECONDS = 1.5
_BANNER_SECONDS = 0.3
_PORT_SECONDS = 20
_PROBE = (
    "until (: </dev/tcp/127.0.0.1/{port} || : </dev/tcp/::1/{port}) 2>/dev/null; do sleep 0.1; done"
)
_CLOSED_PORT = (
    "No forward was approved, so the user sees a site there only in the web page's Preview tab. "
    "Commands and fetch can reach it."
)
_PORT_TAKEN = (
    "An earlier process that is still running was started on port {port}, so what answers there "
    "may not be this one. Stop one of them with `process`."
)
_PRIVATE_PORT = "A private session has no port forward, so only commands can reach it."
_NAMES_SCRATCH = re.compile(r"/tmp\b|/sandbox/home\b|~/|\$\{?(HOME|TMPDIR)\b")


class OpenPort(Deed, frozen=True):
    """A forward from this machine to a port of the sandbox."""

    kind = "port"
    may_last = True

    port: int
    command: str

    def subject(self) -> str:
        return str(self.port)

    def question(self) -> str:
        return f"Open port {self.port} of the sandbox to this machine, for: {self.command}"


class Start(BaseTool):
    """Start a command that keeps running, such as a server. Commands reach it on localhost."""

    tool_name = "start"
    tool_kind = "execute"

    command: str
    port: Annotated[
        int, Meta(ge=0, le=65535, description="Wait until it listens there, and let the user in")
    ] = 0

    def summary(self) -> str:
        return self.command

    async def proposal(self, context: ToolContext) -> Proposal:
        return ProposedCommand(self.command, keeps_running=True)

    async def authorize(self, context: ToolContext) -> None:
        await permit(self.command, context)
        if self.port and not context.runtime.private:
            with suppress(ApprovalRefused):  # Commands can reach it all the same.
                await context.require(OpenPort(self.port, self.command))

    async def execute(self, context: ToolContext) -> ToolOutput:
        runtime, lines, address = context.runtime, [], None
        if self.port and OpenPort(self.port, self.command).key not in context.allowed:
            lines.append(_PRIVATE_PORT if runtime.private else _CLOSED_PORT)
        elif self.port and runtime.network:
            address = await runtime.network.forward(self.port)
            runtime.tell(f"Port {self.port} of the sandbox is open at {address}")
            lines.append(f"The user can open it at {address}")
        masks, processes = runtime.privacy.masks, runtime.get(ProcessTools).processes
        async with runtime.sandbox(writes=True):  # For undo. The process takes a lock of its own.
            claim, boundary = await runtime.privacy.enter()
            sandbox, traced = runtime.sandbox_within(boundary), runtime.get(Tracing).traced()
            number = await processes.start(
                self.command, sandbox, context.limits, claim, masks, traced
            )
            running = processes.find(number)
            is_taken = self.port and any(it.port == self.port for it in processes.alive.values())
            running.url, running.port = address, self.port
            if is_taken:  # A probe would be answered by the earlier one.
                lines.insert(0, _PORT_TAKEN.format(port=self.port))
                await running.process.wait(_FIRST_WORDS_SECONDS)
            elif self.port:
                lines.insert(0, await _await_port(self.port, running, sandbox, context))
            else:
                await running.process.wait(_FIRST_WORDS_SECONDS)
        return await _progress_of(number, running, context, lines)


class Watch(BaseTool):
    """Get the new output of a process that `start` began, send it input, or stop it."""

    tool_name = "process"
    tool_kind = "execute"

    number: int
    wait: Annotated[int, Meta(ge=0, description="Seconds to wait for it to end")] = 0
    input: Annotated[str, Meta(description="End a line with \\n, or the input with \\u0004")] = ""
    stop: bool = False

    def summary(self) -> str:
        return f"stop {self.number}" if self.stop else str(self.number)

    async def proposal(self, context: ToolContext) -> Proposal | None:
        """Input is as good as a command, to a process that can write."""
        running = context.runtime.get(ProcessTools).processes.find(self.number)
        can_write = running.process.outcome is None and not running.boundary.is_read_only
        return await super().proposal(context) if self.input and can_write else None

    async def execute(self, context: ToolContext) -> ToolOutput:
        running = context.runtime.get(ProcessTools).processes.find(self.number)
        if self.input:
            await _send(self.input, running, context)
        await running.process.wait(seconds_allowed(self.wait, context) if self.wait else 0)
        if self.stop:
            await context.runtime.get(ProcessTools).processes.stop(running, "you stopped it")
        return replace(
            await _progress_of(self.number, running, context, []),
            waited=bool(self.wait or self.input),
        )


class ProcessTools(Toolset):
    """The tools for background processes, and the processes that they have started."""

    tools = (Start, Watch)

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self.processes = BackgroundProcesses()

    @property
    def is_busy(self) -> bool:
        return bool(self.processes.alive)

    async def after_call(self, context: ToolContext, output: ToolOutput) -> ToolOutput:
        return await with_background_sources(output, Start, context)

    async def stop_writing(self) -> None:
        await self.processes.stop_writers("the user set plan mode, and it could change files")

    async def close(self) -> None:
        await self.processes.stop_all()


async def with_background_sources(
    output: ToolOutput, starter: type[BaseTool], context: ToolContext
) -> ToolOutput:
    """A background process may have left any file's text in the home or /tmp, as in a log."""
    runtime, sources = context.runtime, output.sources
    is_read = any(map(PathSet([runtime.scratch.folder]), sources.files))
    is_named = sources.via and _NAMES_SCRATCH.search(context.call.arguments)
    if not (is_read or is_named) or not has_called(starter, context):
        return output
    async with runtime.privacy.entered(writes=False) as boundary:
        return replace(output, sources=programs.through_scratch(sources, boundary))


def has_called(tool: type[BaseTool], context: ToolContext) -> bool:
    """By the transcript, since what a process wrote outlasts a restart."""
    replies = (it for it in context.session.entries if type(it) is AssistantMessage)
    calls = (call for reply in replies for call in reply.message.calls)
    return any(call.name == tool.tool_name and call != context.call for call in calls)


async def _await_port(
    port: int, running: BackgroundProcess, sandbox: Sandbox, context: ToolContext
) -> str:
    """Until the port takes a connection, or the process ends."""
    seconds = min(_PORT_SECONDS, context.limits.seconds)
    allowed = dataclasses.replace(context.limits, seconds=seconds)
    probe = asyncio.create_task(sandbox.run(_PROBE.format(port=port), allowed))
    ended = asyncio.create_task(running.process.wait(seconds + 1))
    try:
        await asyncio.wait([probe, ended], return_when=asyncio.FIRST_COMPLETED)
        is_ready = probe.done() and probe.result().status == 0
    finally:
        probe.cancel()
        ended.cancel()
        await asyncio.wait([probe, ended])
    if is_ready:
        await running.process.wait(_BANNER_SECONDS)
        return f"Port {port} is ready."
    return f"Nothing is listening on port {port}."


async def _send(typed: str, running: BackgroundProcess, context: ToolContext) -> None:
    said, end, _ = typed.partition("\x04")
    async with context.runtime.sandbox(writes=True):  # For undo: it may act on what it is told.
        if said:
            running.process.send(said.encode())
        if end:
            running.process.send(b"")
        await running.process.wait(_FIRST_WORDS_SECONDS)


async def _progress_of(
    number: int, running: BackgroundProcess, context: ToolContext, lines: list[str]
) -> ToolOutput:
    output, outcome = running.process.read(), running.process.outcome
    # One that gave way to a private session had ended before anything was written.
    masks = context.runtime.privacy.masks
    if not running.gave_way and running.masks != await asyncio.to_thread(masks):
        await context.runtime.get(ProcessTools).processes.stop(running, "the private files changed")
        raise BylineError(
            f"Process {number} began before the private files last changed, so it was stopped "
            "and its output is withheld. Start it again."
        )
    if running.ended_for:
        state = f"has ended, since {running.ended_for}."
    else:
        state = f"has ended. {ending_of(outcome)}".strip() if outcome else "is running."
    text = "\n".join(filter(None, [f"Process {number} {state}", *lines, output.rstrip("\n")]))
    return ToolOutput(
        text, sources=await sources_of(output, running.trace, running.boundary, context.runtime)
    )
