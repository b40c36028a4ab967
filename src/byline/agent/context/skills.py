"""Skills: folders with a SKILL.md, of which the model sees only a description until it asks."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from byline.agent.context import front_matter, paths
from byline.agent.context.paths import PathFilter, Warn
from byline.core.errors import BylineError
from byline.core.skipped_folders import SKIPPED_BY_SEARCH
from byline.sandbox import files
from byline.sandbox.boundary import Boundary, Denied

_IN_WORKSPACE = (".claude/skills", ".agents/skills", ".byline/skills")  # The last wins a clash.
_NAME = re.compile(r"\w[\w .:+-]{0,63}")
_LONGEST_DESCRIPTION = 1024
_MOST_LISTED = 100
_MOST_FOLDERS = 2000


class Skill(Struct, frozen=True):
    """A skill that was found: its name, its description and where its files are."""

    name: str
    description: str
    path: Path  # Of its SKILL.md, with links resolved, as in `folder`.
    folder: Path
    trusted: bool  # One of the user's own, which may lie where the boundary hides everything.


class _SkillAccess(Struct, frozen=True):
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
            for skill in _skills_in(source, access, warn):
                if (loser := found.get(skill.name)) and not _is_same(loser, skill, boundary):
                    warn(f"The skill {loser.path} was passed over, for {skill.path}.")
                found[skill.name] = skill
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
    taken: dict[str, Path] = {}
    for entry, folder, names in _folders_in(source, access, warn):
        mains = sorted(it for it in names if it.lower() == "skill.md")  # Capitals sort first.
        if not mains:
            _warn_of_misnamed(entry, names, access, warn, is_top=entry == source)
            continue
        try:
            skill = _read(access.locate(folder / mains[0]), folder, entry.name, access)
            if (first := taken.setdefault(skill.name, skill.path)) != skill.path:
                raise BylineError(f"Its name is taken by {first}.")
            yield skill
        except (BylineError, OSError) as error:
            warn(f"The skill {entry / mains[0]} was passed over. {paths.first_sentence(error)}.")


def _folders_in(
    source: Path, access: _SkillAccess, warn: Warn
) -> Iterator[tuple[Path, Path, list[str]]]:
    """Each folder, the nearest first: as it is named, its real path, and what may be read in it."""
    waiting, visited = deque([(source, False)]), set[Path]()
    while waiting:
        entry, is_in_skill = waiting.popleft()
        if len(visited) >= _MOST_FOLDERS:
            warn(f"Only {_MOST_FOLDERS:,} folders of {source} were searched for skills.")
            return
        try:
            if (real := access.locate(entry)) in visited:
                continue
            visited.add(real)
            listed = files.list_folder(paths.safe_root(access.boundary, real), real)
        except (BylineError, OSError) as error:
            warn(f"The skills in {entry} were passed over. {paths.first_sentence(error)}.")
            continue
        names = [it for it in listed if _may_matter(real / it) and not access.denies(real / it)]
        has_skill = "skill.md" in map(str.lower, names)
        if has_skill or not is_in_skill:  # A skill's other files are no misnamed skills.
            yield entry, real, names
        inner = (entry / it for it in names if os.path.isdir(real / it))
        waiting += [(it, is_in_skill or has_skill) for it in inner]


def _may_matter(path: Path) -> bool:
    """Asking whether a path is private is slow, so it is asked of few."""
    if os.path.isdir(path):
        return path.name not in SKIPPED_BY_SEARCH
    return path.name.lower().startswith("skill") or path.suffix.lower() in (".md", ".zip", ".skill")


def _warn_of_misnamed(
    folder: Path, names: list[str], access: _SkillAccess, warn: Warn, is_top: bool
) -> None:
    for file in (folder / name for name in names if not os.path.isdir(folder / name)):
        if file.suffix.lower() in (".zip", ".skill"):
            warn(f"{file} was passed over. If it is a skill, unpack it.")
        elif file.name.lower().startswith("skill") or _has_description(file, access):
            place = "in a folder of its own, " if is_top else ""
            warn(f"{file} was passed over. A skill must be {place}in a file named SKILL.md.")


def _has_description(file: Path, access: _SkillAccess) -> bool:
    with suppress(BylineError, OSError):
        front, _ = front_matter.split(paths.read_text(access.boundary, access.locate(file)))
        return all(front_matter.fields(front, "description"))
    return False


def _is_same(one: Skill, other: Skill, boundary: Boundary) -> bool:
    """People keep a copy for each client."""
    with suppress(BylineError, OSError):
        return paths.read_text(boundary, one.path) == paths.read_text(boundary, other.path)
    return False


def _read(path: Path, folder: Path, default_name: str, access: _SkillAccess) -> Skill:
    front, _ = front_matter.split(paths.read_text(access.boundary, path))
    name, description = front_matter.fields(front, "name", "description")
    if not _NAME.fullmatch(name := name or default_name):
        raise BylineError("Its name must be at most 64 letters, digits and hyphens.")
    if not description:
        raise BylineError("Its front matter has no description.")
    return Skill(name, description[:_LONGEST_DESCRIPTION], path, folder, access.trusted)
