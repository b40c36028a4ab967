"""Commands, in the foreground and in the background."""

import asyncio
import dataclasses
import re
import textwrap
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from byline.agent import limits, transcript
from byline.agent.approvals import Deed
from byline.agent.details import CommandEnded
from byline.agent.entries import AssistantMessage, Sources
from byline.agent.exposure import programs
from byline.agent.proposals import Proposal, ProposedCommand
from byline.agent.runtime import EXPOSED, SessionRuntime
from byline.agent.tools.background import BackgroundProcess, BackgroundProcesses
from byline.agent.tools.base import (
    ApprovalRefused,
    BaseTool,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
)
from byline.agent.tools.command_output import OutputFollower
from byline.agent.tools.tracing import Tracing
from byline.core.conversation.events import CommandOutput
from byline.core.errors import BylineError
from byline.sandbox import refusals
from byline.sandbox.boundary import HOW_TO_ASK, Boundary, PathSet
from byline.sandbox.process import Outcome
from byline.sandbox.tracing import Trace
from byline.sandbox.workspace import Sandbox, check_command

_FIRST_WORDS_SECONDS = 1.5
_BANNER_SECONDS = 0.3
_PORT_SECONDS = 20
_PROBE = (
    "until (: </dev/tcp/127.0.0.1/{port} || : </dev/tcp/::1/{port}) 2>/dev/null; do sleep 0.1; done"
)
_RULES = (
    "Each call is a new bash with no terminal or input: cd and variables do not carry over, and "
    "what it leaves running is killed, so use `start` for a server. It is stopped after "
    "{seconds} s unless you give a timeout. Long output is cut in the middle, and kept in a file."
)
_CONFINED = "It is not root, and can write only in the workspace, ~ and /tmp, all of which last."
_GATED = "The user is asked before it reaches a new host."
_TOO_SLOW = "[Give a longer timeout, or use `start` for something that keeps running.]"
_CLOSED_PORT = "No forward was approved, so the user cannot open it. Commands and fetch can."
_PORT_TAKEN = (
    "An earlier process that is still running was started on port {port}, so what answers there "
    "may not be this one. Stop one of them with `process`."
)
_PRIVATE_PORT = "A private session has no port forward, so only commands can reach it."
_NAMES_SCRATCH = re.compile(r"/tmp\b|/sandbox/home\b|~/|\$\{?(HOME|TMPDIR)\b")
_VIA = "a shell command"
_IN_A_VM = (
    "Commands run as root in a Debian virtual machine, which keeps what you install. It may reboot "
    "between commands, losing /tmp and background processes. The user sees only the workspace."
)


class RunUnconfined(Deed, frozen=True):
    """A command, where no sandbox works."""

    kind = "command"

    command: str

    def subject(self) -> str:
        return self.command

    def question(self) -> str:
        shown = textwrap.indent(self.command, "  | ", lambda _: True)
        return f"Run this unconfined, with {EXPOSED} in reach?\n{shown}"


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


class Bash(BaseTool):
    """Run a shell command in the workspace. Python is python3."""

    tool_name = "bash"
    tool_kind = "execute"
    for_small_models = True

    command: str
    timeout: Annotated[float, Meta(gt=0, description="Seconds")] | None = None

    def summary(self) -> str:
        return self.command

    async def proposal(self, context: ToolContext) -> Proposal:
        return ProposedCommand(self.command)

    async def authorize(self, context: ToolContext) -> None:
        await _permit(self.command, context)

    async def execute(self, context: ToolContext) -> ToolOutput:
        follower = OutputFollower(partial(_show, context))
        allowed = dataclasses.replace(
            context.limits, seconds=_seconds(self.timeout, context), on_output=follower.add
        )
        with context.runtime.refusals() as refused, closing(follower):
            async with context.runtime.sandbox(writes=True) as sandbox:
                async with context.runtime.get(Tracing).traced() as trace:
                    outcome = await sandbox.run(self.command, allowed)
                said = f"{self.command}\n{outcome.output}"
                sources = await _sources(said, trace, sandbox.boundary, context.runtime)
        lines = [outcome.output.rstrip("\n"), _ending(outcome)]
        if follower.size > allowed.output:
            lines.append(await asyncio.to_thread(follower.save, sandbox))
        if outcome.stopped_for and "time limit" in outcome.stopped_for:
            lines.append(_TOO_SLOW)
        lines += refusals.explain(self.command, outcome, sandbox, allowed)
        # Most programs hide what a proxy says when it refuses them.
        lines += [f"[Byline refused {host}: {why}.]" for host, why in list(refused.items())[:5]]
        if named := _private_in(self.command, sandbox.boundary):
            lines.append(f"[{named[0]} is private. {HOW_TO_ASK}]")
        text = "\n".join(filter(str.strip, lines)) or "Done, with no output."
        ended = CommandEnded(outcome.status, outcome.stopped_for)
        return ToolOutput(text, bool(outcome.status), sources=sources, details=ended)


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
        await _permit(self.command, context)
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
        masks, processes = runtime.privacy.masks, runtime.get(ShellTools).processes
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
        running = context.runtime.get(ShellTools).processes.find(self.number)
        can_write = running.process.outcome is None and not running.boundary.is_read_only
        return await super().proposal(context) if self.input and can_write else None

    async def execute(self, context: ToolContext) -> ToolOutput:
        running = context.runtime.get(ShellTools).processes.find(self.number)
        if self.input:
            await _send(self.input, running, context)
        await running.process.wait(_seconds(self.wait, context) if self.wait else 0)
        if self.stop:
            await context.runtime.get(ShellTools).processes.stop(running, "you stopped it")
        return replace(
            await _progress_of(self.number, running, context, []),
            waited=bool(self.wait or self.input),
        )


class ShellTools(Toolset):
    """The tools for commands, and the background processes that they have started."""

    tools = (Bash, Start, Watch)

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self.processes = BackgroundProcesses()

    async def offer(self, recipient: Recipient) -> Offer:
        bash, *others = (await super().offer(recipient)).tools
        if not recipient.small:
            bash = replace(bash, description=f"{bash.description} {self._rules()}")
        return Offer([bash, *others], [_IN_A_VM] if self.runtime.kind == "vm" else [])

    def _rules(self) -> str:
        runtime = self.runtime
        rules = _RULES.format(seconds=runtime.settings.limits.command_seconds)
        if runtime.backend and runtime.backend.name == "bubblewrap":
            rules += f" {_CONFINED}"
        return rules if runtime.private or runtime.kind == "none" else f"{rules} {_GATED}"

    @property
    def is_busy(self) -> bool:
        return bool(self.processes.alive)

    async def after_call(self, context: ToolContext, output: ToolOutput) -> ToolOutput:
        """A background process may have left any file's text in the home or /tmp, as in a log."""
        runtime, sources = self.runtime, output.sources
        is_read = any(map(PathSet([runtime.scratch.folder]), sources.files))
        is_named = sources.via and _NAMES_SCRATCH.search(context.call.arguments)
        if not (is_read or is_named) or not _has_started_one(context):
            return output
        async with runtime.privacy.entered(writes=False) as boundary:
            return replace(output, sources=programs.through_scratch(sources, boundary))

    async def stop_writing(self) -> None:
        await self.processes.stop_writers("the user set plan mode, and it could change files")

    async def close(self) -> None:
        await self.processes.stop_all()


async def _permit(command: str, context: ToolContext) -> None:
    check_command(command)
    if context.runtime.backend:
        return
    if await context.runtime.has_private_paths():
        raise BylineError(
            "There is no sandbox here, and private paths rule out a shell without one."
        )
    await context.require(RunUnconfined(command))


def _has_started_one(context: ToolContext) -> bool:
    """By the transcript, since what a process wrote outlasts a restart."""
    replies = (it for it in context.session.entries if type(it) is AssistantMessage)
    calls = (call for reply in replies for call in reply.message.calls)
    return any(call.name == Start.tool_name and call != context.call for call in calls)


def _show(context: ToolContext, text: str) -> None:
    context.runtime.observe(context.session.id, CommandOutput(context.call.id, text))


def _seconds(asked: float | None, context: ToolContext) -> float:
    """The model may ask for more than the usual time, up to what its turn has left."""
    entries = context.session.entries
    allowed = limits.of(entries, context.runtime.settings.limits)
    left = limits.seconds_left(transcript.turn(entries), allowed)
    return min(asked, left) if asked else context.limits.seconds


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
        await context.runtime.get(ShellTools).processes.stop(running, "the private files changed")
        raise BylineError(
            f"Process {number} began before the private files last changed, so it was stopped "
            "and its output is withheld. Start it again."
        )
    if running.ended_for:
        state = f"has ended, since {running.ended_for}."
    else:
        state = f"has ended. {_ending(outcome)}".strip() if outcome else "is running."
    text = "\n".join(filter(None, [f"Process {number} {state}", *lines, output.rstrip("\n")]))
    return ToolOutput(
        text, sources=await _sources(output, running.trace, running.boundary, context.runtime)
    )


def _private_in(command: str, boundary: Boundary) -> list[str]:
    words = set(re.split(r"""[\s/'"<>|;&=()]+""", command))
    near = (path for path in boundary.private if path.is_relative_to(boundary.workspace))
    return [path.name for path in near if path.name in words and path.exists()]


def _ending(outcome: Outcome) -> str:
    if outcome.stopped_for:
        return f"[Stopped at {outcome.stopped_for}.]"
    return f"[Exit status {outcome.status}.]" if outcome.status else ""


async def _sources(text: str, trace: Trace, boundary: Boundary, runtime: SessionRuntime) -> Sources:
    tracing, backend = runtime.get(Tracing), runtime.backend.name if runtime.backend else "none"
    if backend == "none":
        return await tracing.sources(text, trace, Boundary(boundary.workspace), [Path("/")], _VIA)
    # A virtual machine reads from its own cache, which the host does not see.
    trace.is_whole &= backend == "bubblewrap"
    return await tracing.sources(text, trace, boundary, boundary.mounts, _VIA)
