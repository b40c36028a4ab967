"""AGENTS.md: standing instructions, from the user's own down to those of a subfolder."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from byline.agent.context import paths, text_files
from byline.agent.context.paths import PathFilter, Warn
from byline.core.errors import BylineError
from byline.core.skipped_folders import SKIPPED_BY_SEARCH
from byline.sandbox.boundary import Boundary, Denied

_NAMES = ("AGENTS.md", "CLAUDE.md")
_MOST_BYTES = 32 * 1024
_OUT_OF_BOUNDS = "It leads to a place that this session may not read."


def find_instructions(
    boundary: Boundary, user_file: Path, is_private: PathFilter, warn: Warn
) -> list[tuple[Path, str]]:
    """The real path and the text of each file, the most general first."""
    folders = _folders_from_repository_root(boundary.workspace)
    candidates = [user_file] if os.path.lexists(user_file) and not is_private(user_file) else []
    candidates += _files_in(folders, boundary, is_private)

    def locate(file: Path) -> Path:
        if file == user_file:
            return paths.resolve_user_path(boundary, file)
        return _locate(boundary, folders[0], file)

    return _read(candidates, locate, boundary, is_private, warn)


def folders_above(workspace: Path, touched: Iterable[Path]) -> list[Path]:
    """The folders inside the workspace that lead to `touched` folders, the outermost first."""
    found: set[Path] = set()
    for folder in set(touched):
        parts = folder.relative_to(workspace).parts if folder.is_relative_to(workspace) else ()
        # A dependency's instructions are not the user's.
        own = list(takewhile(lambda name: name not in SKIPPED_BY_SEARCH, parts))
        found.update(workspace.joinpath(*own[:depth]) for depth in range(1, len(own) + 1))
    return sorted(found)


def may_have_instructions(folder: Path) -> bool:
    """A quick look, before the slower one at what the session may read."""
    with suppress(OSError):
        return not {it.lower() for it in _NAMES}.isdisjoint(map(str.lower, os.listdir(folder)))
    return False


def nested_instructions(
    boundary: Boundary, folder: Path, is_private: PathFilter, warn: Warn
) -> list[tuple[Path, str]]:
    """As `find_instructions`, for one folder inside the workspace."""
    candidates = _files_in([folder], boundary, is_private)
    return _read(candidates, lambda it: boundary.locate(str(it)), boundary, is_private, warn)


def _files_in(folders: list[Path], boundary: Boundary, is_private: PathFilter) -> list[Path]:
    found: list[Path] = []
    for folder in folders:
        with suppress(OSError):  # A folder above the workspace need not be readable.
            present = (path for name in _NAMES for path in paths.find_named(boundary, folder, name))
            found += [p for p in present if not (boundary.hides(p) or is_private(p))][:1]
    return found


def _read(
    candidates: list[Path],
    locate: Callable[[Path], Path],
    boundary: Boundary,
    is_private: PathFilter,
    warn: Warn,
) -> list[tuple[Path, str]]:
    found: dict[Path, str] = {}
    for file in candidates:
        try:
            if is_private(real := locate(file)):
                raise Denied
            text = paths.read_text(boundary, real).strip()
        except (BylineError, OSError) as error:
            why = _OUT_OF_BOUNDS if isinstance(error, Denied) else f"{paths.first_sentence(error)}."
            warn(f"{file} was passed over. {why}")
            continue
        if len(text.encode()) > _MOST_BYTES:
            warn(f"{file} is over {_MOST_BYTES >> 10} KB. The model is shown only that much of it.")
        if text:
            found[real] = text_files.clipped(text, _MOST_BYTES)
    return list(found.items())


def _folders_from_repository_root(workspace: Path) -> list[Path]:
    upwards = [workspace, *workspace.parents]
    # In a worktree or a submodule, .git is a file.
    root = next((n for n, folder in enumerate(upwards) if os.path.exists(folder / ".git")), 0)
    return upwards[root::-1]


def _locate(boundary: Boundary, root: Path, file: Path) -> Path:
    real = replace(boundary, workspace=root).locate(str(file))
    if real.name.lower() in map(str.lower, _NAMES):
        return real
    # A link that a tool could have made must not fetch, say, ../.env from the repository.
    return paths.resolve_user_path(boundary, file)
