"""Skills: instructions that the model loads when it needs them."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from byline.agent import history
from byline.agent.context.skills import Skill, find_skills, load_skill
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import (
    BaseTool,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
    Words,
    from_files,
)
from byline.core.config import Home, Settings
from byline.core.errors import BylineError, did_you_mean
from byline.sandbox.boundary import Boundary


class LoadSkill(BaseTool):
    """Load a skill's instructions, or another of its files."""

    tool_name = "skill"
    tool_kind = "read"
    is_read_only = True

    name: Words
    file: str = ""

    def summary(self) -> str:
        return self.name

    async def execute(self, context: ToolContext) -> ToolOutput:
        runtime = context.runtime
        async with runtime.privacy.entered(writes=False) as boundary:
            found = await _skills(runtime, boundary, lambda _: None)  # The user has been told.
            skills = {skill.name.lower(): skill for skill in found}
            if not (skill := skills.get(self.name.lower())):
                raise BylineError(f"There is no such skill.{did_you_mean(self.name, skills)}")
            text, path = await asyncio.to_thread(
                load_skill, skill, boundary, runtime.is_withheld, self.file or None
            )
        return ToolOutput(history.abridged(text, context.limits.output), sources=from_files(path))


class SkillTools(Toolset):
    """The tool for skills and the list of them, if there are any."""

    tools = (LoadSkill,)

    async def offer(self, recipient: Recipient) -> Offer:
        if not (offered := (await super().offer(recipient)).tools):
            return Offer()
        async with self.runtime.privacy.entered(writes=False) as boundary:
            skills = await _skills(self.runtime, boundary, self.runtime.warn)
        if not skills:
            return Offer()
        listed = "".join(f"\n- {skill.name}: {skill.description}" for skill in skills)
        paragraph = f"Load a skill before you do the kind of work that it is for:{listed}"
        return Offer(offered, [paragraph], from_files(*(skill.path for skill in skills)))


def skills_of(
    home: Home,
    settings: Settings,
    boundary: Boundary,
    is_private: Callable[[Path], bool],
    warn: Callable[[str], None],
) -> list[Skill]:
    return find_skills(boundary, [home.skills, *map(Path, settings.skills)], is_private, warn)


async def _skills(
    runtime: SessionRuntime, boundary: Boundary, warn: Callable[[str], None]
) -> list[Skill]:
    return await asyncio.to_thread(
        skills_of, runtime.home, runtime.settings, boundary, runtime.is_withheld, warn
    )
