"""What the agent knows beyond this conversation: its memory, past sessions, and skills."""

import asyncio
from datetime import date
from typing import Annotated

from msgspec import Meta

from byline.agent import history
from byline.agent.context.skills import load_skill
from byline.agent.recall import recall
from byline.agent.tools.base import Action, ToolContext, ToolOutput, Words, from_files
from byline.core.errors import BylineError, did_you_mean


class Remember(Action):
    """Keep a lasting fact or wish of the user's for later sessions, in one sentence."""

    text: Words
    replaces: Annotated[str, Meta(description="Words of an old note that this outdates")] = ""

    async def perform(self, context: ToolContext) -> ToolOutput:
        memory = context.runtime.memory
        if self.replaces:
            memory.discard(self.replaces)
        path = memory.remember(self.text, context.runtime.session, date.today())
        return ToolOutput("Remembered.", sources=from_files(path))


class Recall(Action):
    """Search your memory and past conversations by words."""

    query: Words

    async def perform(self, context: ToolContext) -> ToolOutput:
        runtime = context.runtime
        text, sources = await asyncio.to_thread(
            recall,
            self.query,
            runtime.database,
            runtime.memory,
            runtime.privacy,
            context.session.id,
        )
        return ToolOutput(history.abridged(text, context.limits.output), sources=sources)


class LoadSkill(Action):
    """Load a skill's instructions, or another of its files."""

    name: Words
    file: str = ""

    async def perform(self, context: ToolContext) -> ToolOutput:
        runtime = context.runtime
        async with runtime.privacy.entered(writes=False) as boundary:
            skills = {skill.name.lower(): skill for skill in runtime.skills(boundary)}
            if not (skill := skills.get(self.name.lower())):
                raise BylineError(f"There is no such skill.{did_you_mean(self.name, skills)}")
            text, path = load_skill(skill, boundary, runtime.is_withheld, self.file or None)
        return ToolOutput(history.abridged(text, context.limits.output), sources=from_files(path))
