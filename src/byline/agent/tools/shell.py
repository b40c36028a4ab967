"""Commands, in the foreground and in the background."""

import re
import textwrap
from typing import Annotated

from msgspec import Meta

from byline.agent.entries import Sources
from byline.agent.runtime import EXPOSED
from byline.agent.tools.background import BackgroundProcess
from byline.agent.tools.base import Action, ToolContext, ToolOutput, names
from byline.core.errors import BylineError
from byline.sandbox.boundary import HOW_TO_ASK, Boundary
from byline.sandbox.process import Outcome
from byline.sandbox.workspace import check_command

_FIRST_WORDS_SECONDS = 1.5


class Bash(Action):
    """Run a shell command. Only workspace files persist. Python is python3."""

    command: str

    async def authorize(self, context: ToolContext) -> None:
        await _permit(self.command, context)

    async def execute(self, context: ToolContext) -> ToolOutput:
        with context.runtime.refusals() as refused:
            async with context.runtime.sandbox(writes=True) as sandbox:
                outcome = await sandbox.run(self.command, context.limits)
        lines = [outcome.output.rstrip("\n"), _ending(outcome)]
        # Most programs hide what a proxy says when it refuses them.
        lines += [f"[Byline refused {host}: {why}.]" for host, why in list(refused.items())[:5]]
        if named := _private_in(self.command, sandbox.boundary):
            lines.append(f"[{named[0]} is private. {HOW_TO_ASK}]")
        text = "\n".join(filter(str.strip, lines)) or "Done, with no output."
        return ToolOutput(text, bool(outcome.status), sources=_reach(sandbox.boundary, context))


class Start(Action):
    """Start a command that keeps running, such as a server. Commands reach it on localhost."""

    command: str
    port: Annotated[
        int, Meta(ge=0, le=65535, description="To get an address at which the user can open it")
    ] = 0

    async def authorize(self, context: ToolContext) -> None:
        await _permit(self.command, context)
        if self.port:
            context.require_ordinary("port forward: a page can send what it shows anywhere")
            question = f"Open port {self.port} of the sandbox to this machine, for: {self.command}"
            await context.require("port", str(self.port), question)

    async def execute(self, context: ToolContext) -> ToolOutput:
        runtime, lines, address = context.runtime, [], None
        if self.port and runtime.network:
            address = await runtime.network.forward(self.port)
            runtime.tell(f"Port {self.port} of the sandbox is open at {address}")
            lines.append(f"The user can open it at {address}")
        await runtime.keep_undo()
        claim, boundary = await runtime.privacy.enter()
        sandbox = runtime.sandbox_within(boundary)
        masks = runtime.privacy.masks
        number = await runtime.background.start(self.command, sandbox, context.limits, claim, masks)
        running = runtime.background.find(number)
        running.url = address
        await running.process.wait(_FIRST_WORDS_SECONDS)
        return await _news(number, running, context, lines)


class Watch(Action):
    """Get the new output of a process that `start` began, or stop it."""

    number: int
    wait: Annotated[int, Meta(ge=0, description="Seconds to wait for it to end")] = 0
    stop: bool = False

    async def execute(self, context: ToolContext) -> ToolOutput:
        running = context.runtime.background.find(self.number)
        await running.process.wait(min(self.wait, context.limits.seconds))
        if self.stop:
            await context.runtime.background.stop(running, "you stopped it")
        return await _news(self.number, running, context, [])


async def _permit(command: str, context: ToolContext) -> None:
    check_command(command)
    if context.runtime.backend:
        return
    if context.runtime.guards_privacy:
        raise BylineError(
            "There is no sandbox here, and private paths rule out a shell without one."
        )
    shown = textwrap.indent(command, "  | ", lambda _: True)
    await context.require(
        "command", command, f"Run this unconfined, with {EXPOSED} in reach?\n{shown}"
    )


async def _news(
    number: int, running: BackgroundProcess, context: ToolContext, lines: list[str]
) -> ToolOutput:
    output, outcome = running.process.read(), running.process.outcome
    # One that gave way to a private session had ended before anything was written.
    if not running.gave_way and running.masks != context.runtime.privacy.masks():
        await context.runtime.background.stop(running, "the private files changed")
        raise BylineError(
            f"Process {number} began before the private files last changed, so it was stopped "
            "and its output is withheld. Start it again."
        )
    if running.ended_for:
        state = f"has ended, since {running.ended_for}."
    else:
        state = f"has ended. {_ending(outcome)}".strip() if outcome else "is running."
    text = "\n".join(filter(None, [f"Process {number} {state}", *lines, output.rstrip("\n")]))
    return ToolOutput(text, sources=_reach(running.boundary, context))


def _private_in(command: str, boundary: Boundary) -> list[str]:
    words = set(re.split(r"""[\s/'"<>|;&=()]+""", command))
    near = (path for path in boundary.private if path.is_relative_to(boundary.workspace))
    return [path.name for path in near if path.name in words and path.exists()]


def _ending(outcome: Outcome) -> str:
    if outcome.stopped_for:
        return f"[Stopped at {outcome.stopped_for}.]"
    return f"[Exit status {outcome.status}.]" if outcome.status else ""


def _reach(boundary: Boundary, context: ToolContext) -> Sources:
    if (backend := context.runtime.backend) is None or backend.name == "none":
        return Sources(reach=("/",))
    folders = (boundary.workspace, *boundary.mounts)
    barred = (path for path in boundary.hidden if any(map(path.is_relative_to, folders)))
    return Sources(reach=names(folders), barred=names(barred))
