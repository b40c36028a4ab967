"""What commands in the foreground and in the background have in common."""

from pathlib import Path

from byline.agent import limits, transcript
from byline.agent.approvals import Deed
from byline.agent.entries import Sources
from byline.agent.runtime import EXPOSED, SessionRuntime
from byline.agent.tools.base import ToolContext
from byline.agent.tools.tracing import Tracing
from byline.core.errors import BylineError
from byline.core.text import quotation
from byline.sandbox.boundary import Boundary
from byline.sandbox.process import Outcome
from byline.sandbox.tracing import Trace
from byline.sandbox.workspace import check_command

_VIA = "a shell command"


class RunUnconfined(Deed, frozen=True):
    """A command, where no sandbox works."""

    kind = "command"

    command: str

    def subject(self) -> str:
        return self.command

    def question(self) -> str:
        return f"Run this unconfined, with {EXPOSED} in reach?\n{quotation(self.command)}"


async def permit(command: str, context: ToolContext) -> None:
    check_command(command)
    if context.runtime.backend:
        return
    if await context.runtime.has_private_paths():
        raise BylineError(
            "There is no sandbox here, and private paths rule out a shell without one."
        )
    await context.require(RunUnconfined(command))


def seconds_allowed(asked: float | None, context: ToolContext) -> float:
    """The model may ask for more than the usual time, up to what its turn has left."""
    entries = context.session.entries
    allowed = limits.of(entries, context.runtime.settings.limits)
    left = limits.seconds_left(transcript.turn(entries), allowed)
    return min(asked, left) if asked else context.limits.seconds


def ending_of(outcome: Outcome) -> str:
    if outcome.stopped_for:
        return f"[Stopped at {outcome.stopped_for}.]"
    return f"[Exit status {outcome.status}.]" if outcome.status else ""


async def sources_of(
    text: str, trace: Trace, boundary: Boundary, runtime: SessionRuntime
) -> Sources:
    tracing, backend = runtime.get(Tracing), runtime.backend.name if runtime.backend else "none"
    if backend == "none":
        return await tracing.sources(text, trace, Boundary(boundary.workspace), [Path("/")], _VIA)
    # A virtual machine reads from its own cache, which the host does not see.
    trace.is_whole &= backend == "bubblewrap"
    return await tracing.sources(text, trace, boundary, boundary.mounts, _VIA)
