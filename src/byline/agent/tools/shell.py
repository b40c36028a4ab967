"""Commands, in the foreground and in the background."""

import asyncio
import re
import textwrap
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from byline.agent.approvals import Deed
from byline.agent.entries import Sources
from byline.agent.runtime import EXPOSED, SessionRuntime
from byline.agent.tools.background import BackgroundProcess, BackgroundProcesses
from byline.agent.tools.base import (
    BaseTool,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
)
from byline.agent.tools.tracing import Tracing
from byline.core.errors import BylineError
from byline.sandbox.boundary import HOW_TO_ASK, Boundary
from byline.sandbox.process import Outcome
from byline.sandbox.tracing import Trace
from byline.sandbox.workspace import check_command

_FIRST_WORDS_SECONDS = 1.5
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
    """Run a shell command. Only workspace files persist. Python is python3."""

    tool_name = "bash"
    for_small_models = True

    command: str

    def summary(self) -> str:
        return self.command

    async def authorize(self, context: ToolContext) -> None:
        await _permit(self.command, context)

    async def execute(self, context: ToolContext) -> ToolOutput:
        with context.runtime.refusals() as refused:
            async with context.runtime.sandbox(writes=True) as sandbox:
                async with context.runtime.get(Tracing).traced() as trace:
                    outcome = await sandbox.run(self.command, context.limits)
                said = f"{self.command}\n{outcome.output}"
                sources = await _sources(said, trace, sandbox.boundary, context.runtime)
        lines = [outcome.output.rstrip("\n"), _ending(outcome)]
        # Most programs hide what a proxy says when it refuses them.
        lines += [f"[Byline refused {host}: {why}.]" for host, why in list(refused.items())[:5]]
        if named := _private_in(self.command, sandbox.boundary):
            lines.append(f"[{named[0]} is private. {HOW_TO_ASK}]")
        text = "\n".join(filter(str.strip, lines)) or "Done, with no output."
        return ToolOutput(text, bool(outcome.status), sources=sources)


class Start(BaseTool):
    """Start a command that keeps running, such as a server. Commands reach it on localhost."""

    tool_name = "start"

    command: str
    port: Annotated[
        int, Meta(ge=0, le=65535, description="To get an address at which the user can open it")
    ] = 0

    def summary(self) -> str:
        return self.command

    async def authorize(self, context: ToolContext) -> None:
        await _permit(self.command, context)
        if not self.port:
            return
        if context.runtime.private:
            raise BylineError(
                "A private session has no port forward: a page can send what it shows anywhere."
            )
        await context.require(OpenPort(self.port, self.command))

    async def execute(self, context: ToolContext) -> ToolOutput:
        runtime, lines, address = context.runtime, [], None
        if self.port and runtime.network:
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
            running.url = address
            await running.process.wait(_FIRST_WORDS_SECONDS)
        return await _progress_of(number, running, context, lines)


class Watch(BaseTool):
    """Get the new output of a process that `start` began, or stop it."""

    tool_name = "process"

    number: int
    wait: Annotated[int, Meta(ge=0, description="Seconds to wait for it to end")] = 0
    stop: bool = False

    def summary(self) -> str:
        return f"stop {self.number}" if self.stop else str(self.number)

    async def execute(self, context: ToolContext) -> ToolOutput:
        running = context.runtime.get(ShellTools).processes.find(self.number)
        await running.process.wait(min(self.wait, context.limits.seconds))
        if self.stop:
            await context.runtime.get(ShellTools).processes.stop(running, "you stopped it")
        return replace(await _progress_of(self.number, running, context, []), waited=self.wait > 0)


class ShellTools(Toolset):
    """The tools for commands, and the background processes that they have started."""

    tools = (Bash, Start, Watch)

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self.processes = BackgroundProcesses()

    async def offer(self, recipient: Recipient) -> Offer:
        offer = await super().offer(recipient)
        return Offer(offer.tools, [_IN_A_VM]) if self.runtime.kind == "vm" else offer

    @property
    def is_busy(self) -> bool:
        return bool(self.processes.alive)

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
