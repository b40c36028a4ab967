"""Skills: folders with a SKILL.md, of which the model sees only a description until it asks."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from byline.agent.context import front_matter, paths
from byline.agent.context.paths import PathFilter, Warn
from byline.core.errors import BylineError
from byline.sandbox import files
from byline.sandbox.boundary import Boundary, Denied

_IN_WORKSPACE = (".claude/skills", ".agents/skills", ".byline/skills")  # The last wins a clash.
_NAME = re.compile(r"\w[\w .:+-]{0,63}")
_LONGEST_DESCRIPTION = 1024
_MOST_LISTED = 100


@dataclass(frozen=True)
class Skill:
    """A skill that was found: its name, its description and where its files are."""

    name: str
    description: str
    path: Path  # Of its SKILL.md, with links resolved, as in `folder`.
    folder: Path
    trusted: bool  # One of the user's own, which may lie where the boundary hides everything.


@dataclass(frozen=True)
class _SkillAccess:
    """Where the files of a skill may lie."""

    boundary: Boundary
    is_private: PathFilter
    trusted: bool

    def denies(self, path: Path) -> bool:
        return self.is_private(path) or (not self.trusted and self.boundary.hides(path))

    def locate(self, path: Path) -> Path:
        try:
            if self.trusted:
                real = paths.resolve_user_path(self.boundary, path)
            else:
                real = self.boundary.locate(str(path))
            if not self.denies(real):
                return real
        except Denied:
            pass
        raise Denied("It leads to a place that this session may not read.")


def find_skills(
    boundary: Boundary, folders: Sequence[Path], is_private: PathFilter, warn: Warn
) -> list[Skill]:
    """The skills in the user's own `folders` and in the workspace, by name."""
    sources = [(folder, True) for folder in folders]
    sources += [(boundary.workspace / name, False) for name in _IN_WORKSPACE]
    found: dict[str, Skill] = {}
    for source, trusted in sources:
        access = _SkillAccess(boundary, is_private, trusted)
        if os.path.isdir(source) and not access.denies(source):
            found |= {skill.name: skill for skill in _skills_in(source, access, warn)}
    return [found[name] for name in sorted(found)]


def load_skill(
    skill: Skill, boundary: Boundary, is_private: PathFilter, file: str | None = None
) -> tuple[str, Path]:
    """A skill's instructions, or one of its other files, and the real path of what was read."""
    access = _SkillAccess(boundary, is_private, skill.trusted)
    if file:
        # `folder` was real when the skill was found, so a link put in its place leads outside.
        path = None if "\0" in file else access.locate(skill.folder / file)
        if path is None or not path.is_relative_to(skill.folder):
            raise Denied(f"{file} is not in the skill's folder.")
        return paths.read_text(boundary, path), path
    path = access.locate(skill.path)
    _, body = front_matter.split(paths.read_text(boundary, path))
    walked = paths.walk(paths.safe_root(boundary, skill.folder), skill.folder, access.denies)
    others = (str(other.relative_to(skill.folder)) for other, _ in walked if other != path)
    if names := list(islice(others, _MOST_LISTED + 1)):
        listed = ", ".join(names[:_MOST_LISTED])
        if len(names) > _MOST_LISTED:
            listed += " and more"
        body += f"\n\n[The skill's other files: {listed}]"
    return body, path


def _skills_in(source: Path, access: _SkillAccess, warn: Warn) -> Iterator[Skill]:
    try:
        real = access.locate(source)
        names = files.list_folder(paths.safe_root(access.boundary, real), real)
    except (BylineError, OSError) as error:
        warn(f"The skills in {source} were passed over. {paths.first_sentence(error)}.")
        return
    taken: dict[str, Path] = {}
    for entry in (real / name for name in names):
        if access.denies(entry) or not os.path.isdir(entry):
            continue
        at_fault = entry
        try:
            folder = access.locate(entry)
            main = [
                p
                for p in paths.find_named(access.boundary, folder, "SKILL.md")
                if not access.denies(p)
            ]
            if main:
                at_fault = entry / main[0].name
                skill = _read(access.locate(main[0]), folder, entry.name, access)
                if (first := taken.setdefault(skill.name, skill.path)) != skill.path:
                    raise BylineError(f"Its name is taken by {first}.")
                yield skill
        except (BylineError, OSError) as error:
            warn(f"The skill {at_fault} was passed over. {paths.first_sentence(error)}.")


def _read(path: Path, folder: Path, default_name: str, access: _SkillAccess) -> Skill:
    front, _ = front_matter.split(paths.read_text(access.boundary, path))
    name, description = front_matter.fields(front, "name", "description")
    if not _NAME.fullmatch(name := name or default_name):
        raise BylineError("Its name must be at most 64 letters, digits and hyphens.")
    if not description:
        raise BylineError("Its front matter has no description.")
    return Skill(name, description[:_LONGEST_DESCRIPTION], path, folder, access.trusted)
