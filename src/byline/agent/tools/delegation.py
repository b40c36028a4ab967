"""Asking for a subagent. `agent.subagents` takes it from there."""

from typing import Annotated

from msgspec import Meta

from byline.agent import models, transcript
from byline.agent.entries import ModelChoice
from byline.agent.tools.base import Action, ToolContext, Words
from byline.core.errors import BylineError


class Subagent(Action):
    """Give a task to another agent in this workspace, and get its answer. It knows only what the
    task says. Several that are asked for in one reply work at the same time."""

    task: Words
    model: Annotated[str, Meta(description="A route or LANE/ID. By default, your own")] = ""

    async def authorize(self, context: ToolContext) -> None:
        runtime, entries = context.runtime, context.session.entries
        above = transcript.commission(entries)
        if (above.depth if above else 0) >= runtime.settings.limits.depth:
            raise BylineError(
                "Subagents cannot go any deeper (limits.depth). Do the task yourself."
            )
        if not self.model:
            return
        own = chosen.model if (chosen := transcript.last(ModelChoice, entries)) else None
        for lane in models.unapproved(self.model, own, runtime.settings, runtime.private):
            question = f"Let a subagent use {self.model}? {lane} is not written in config.toml."
            await context.require("lane", lane, question)
