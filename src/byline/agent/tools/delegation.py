"""Asking for a subagent. `agent.subagents` takes it from there."""

from typing import Annotated

from msgspec import Meta

from byline.agent import models, transcript
from byline.agent.entries import Chose
from byline.agent.tools.base import Action, Job, Words
from byline.core.errors import BylineError


class Subagent(Action):
    """Give a task to another agent in this workspace, and get its answer. It knows only what the
    task says. Several that are asked for in one reply work at the same time."""

    task: Words
    model: Annotated[str, Meta(description="A route or LANE/ID. By default, your own")] = ""

    async def ask_leave(self, job: Job) -> None:
        workshop, entries = job.workshop, job.session.entries
        above = transcript.commission(entries)
        if (above.depth if above else 0) >= workshop.settings.limits.depth:
            raise BylineError(
                "Subagents cannot go any deeper (limits.depth). Do the task yourself."
            )
        if not self.model:
            return
        own = chosen.model if (chosen := transcript.last(Chose, entries)) else None
        for lane in models.unapproved(self.model, own, workshop.settings, workshop.private):
            question = f"Let a subagent use {self.model}? {lane} is not written in config.toml."
            await job.require("lane", lane, question)
