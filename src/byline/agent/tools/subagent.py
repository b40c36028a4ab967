"""Asking for a subagent. `agent.subagents` takes it from there."""

import asyncio

from byline.agent import models, transcript
from byline.agent.approvals import Deed
from byline.agent.entries import ModelChoice
from byline.agent.tools.base import DelegatingTool, Offer, Recipient, ToolContext, Toolset
from byline.core.errors import BylineError


class UseLane(Deed, frozen=True):
    """A subagent on a lane that the user has not written down."""

    kind = "lane"
    may_last = True

    lane: str
    model: str

    def subject(self) -> str:
        return self.lane

    def question(self) -> str:
        return f"Let a subagent use {self.model}? {self.lane} is not written in config.toml."


class Subagent(DelegatingTool):
    """Give a task to another agent in this workspace, and get its answer. It knows only what the
    task says. Several that are asked for in one reply work at the same time."""

    tool_name = "subagent"

    def summary(self) -> str:
        return f"({self.model}) {self.task}" if self.model else self.task

    async def authorize(self, context: ToolContext) -> None:
        runtime, entries = context.runtime, context.session.entries
        if transcript.depth(entries) >= runtime.settings.limits.depth:
            raise BylineError(
                "Subagents cannot go any deeper (limits.depth). Do the task yourself."
            )
        if not self.model:
            return
        own = chosen.model if (chosen := transcript.last(ModelChoice, entries)) else None
        for lane in models.unapproved(self.model, own, runtime.settings, runtime.private):
            await context.require(UseLane(lane, self.model))


class SubagentTools(Toolset):
    """The tool for subagents, and the models that they can have."""

    tools = (Subagent,)

    async def offer(self, recipient: Recipient) -> Offer:
        settings, offered = self.runtime.settings, (await super().offer(recipient)).tools
        if not offered or recipient.depth >= settings.limits.depth:
            return Offer()
        lines = await asyncio.to_thread(models.menu, settings, self.runtime.private)
        menu = "".join(f"\n- {line}" for line in lines)
        heading = "Models for subagents, with their prices for a million tokens in/out:"
        return Offer(offered, [f"{heading}{menu}"] if menu else [])
