"""Running a command, and waiting for its end."""

import asyncio
import dataclasses
import re
from contextlib import closing
from functools import partial
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from byline.agent.details import CommandEnded
from byline.agent.proposals import Proposal, ProposedCommand
from byline.agent.tools.base import (
    BaseTool,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
)
from byline.agent.tools.command_output import OutputFollower
from byline.agent.tools.commands import ending_of, permit, seconds_allowed, sources_of
from byline.agent.tools.tracing import Tracing
from byline.core.conversation.events import CommandOutput
from byline.sandbox import refusals
from byline.sandbox.boundary import HOW_TO_ASK, Boundary

_RULES = (
    "Each call is a new bash with no terminal or input: cd and variables do not carry over, and "
    "what it leaves running is killed, so use `start` for a server. It is stopped after "
    "{seconds} s unless you give a timeout. Long output is cut in the middle, and kept in a file."
)
_CONFINED = "It is not root, and can write only in the workspace, ~ and /tmp, all of which last."
_GATED = "The user is asked before it reaches a new host."
_TOO_SLOW = "[Give a longer timeout, or use `start` for something that keeps running.]"
_IN_A_VM = (
    "Commands run as root in a Debian virtual machine, which keeps what you install. It may reboot "
    "between commands, losing /tmp and background processes. The user sees only the workspace."
)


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
        await permit(self.command, context)

    async def execute(self, context: ToolContext) -> ToolOutput:
        follower = OutputFollower(partial(_show, context))
        allowed = dataclasses.replace(
            context.limits, seconds=seconds_allowed(self.timeout, context), on_output=follower.add
        )
        with context.runtime.refusals() as refused, closing(follower):
            async with context.runtime.sandbox(writes=True) as sandbox:
                async with context.runtime.get(Tracing).traced() as trace:
                    outcome = await sandbox.run(self.command, allowed)
                said = f"{self.command}\n{outcome.output}"
                sources = await sources_of(said, trace, sandbox.boundary, context.runtime)
        lines = [outcome.output.rstrip("\n"), ending_of(outcome)]
        if follower.size > allowed.output:
            lines.append(await asyncio.to_thread(follower.save, sandbox))
        if outcome.stopped_for and "time limit" in outcome.stopped_for:
            lines.append(_TOO_SLOW)
        lines += refusals.explain(self.command, outcome, sandbox, allowed)
        # Most programs hide what a proxy says when it refuses them.
        lines += [f"[Byline refused {to}: {it.reason}.]" for to, it in list(refused.items())[:5]]
        if named := _private_in(self.command, sandbox.boundary):
            lines.append(f"[{named[0]} is private. {HOW_TO_ASK}]")
        text = "\n".join(filter(str.strip, lines)) or "Done, with no output."
        ended = CommandEnded(outcome.status, outcome.stopped_for)
        return ToolOutput(text, bool(outcome.status), sources=sources, details=ended)


class ShellTools(Toolset):
    """The tool for commands, and the rules that the model is told."""

    tools = (Bash,)

    async def offer(self, recipient: Recipient) -> Offer:
        (bash,) = (await super().offer(recipient)).tools
        if not recipient.small:
            bash = replace(bash, description=f"{bash.description} {self._rules()}")
        return Offer([bash], [_IN_A_VM] if self.runtime.kind == "vm" else [])

    def _rules(self) -> str:
        runtime = self.runtime
        rules = _RULES.format(seconds=runtime.settings.limits.command_seconds)
        if runtime.backend and runtime.backend.name == "bubblewrap":
            rules += f" {_CONFINED}"
        return rules if runtime.private or runtime.kind == "none" else f"{rules} {_GATED}"


def _show(context: ToolContext, text: str) -> None:
    context.runtime.observe(context.session.id, CommandOutput(context.call.id, text))


def _private_in(command: str, boundary: Boundary) -> list[str]:
    words = set(re.split(r"""[\s/'"<>|;&=()]+""", command))
    near = (path for path in boundary.private if path.is_relative_to(boundary.workspace))
    return [path.name for path in near if path.name in words and path.exists()]
