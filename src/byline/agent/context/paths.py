"""Finding and reading files without following a link that a tool could have made."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from byline.agent.context import text_files
from byline.core.skipped_folders import CACHE_MARKERS, SKIPPED_BY_SEARCH
from byline.sandbox import files
from byline.sandbox.boundary import Boundary

PathFilter = Callable[[Path], bool]  # Asked of real paths.
Warn = Callable[[str], None]

_SKIP_MARKERS = CACHE_MARKERS | {"conda-meta/"}


def walk(root: Path, folder: Path, skip: PathFilter) -> Iterator[tuple[Path, int]]:
    """The ordinary files under `folder`, with their sizes. Skips links and caches."""
    waiting = [folder]
    while waiting:
        here, inner = waiting.pop(), []
        try:
            names = files.list_folder(root, here)
        except OSError:
            if here == folder:
                raise
            continue
        names = [name for name in names if not skip(here / name)]
        if here != folder and _SKIP_MARKERS.intersection(names):
            continue
        for name in names:
            path = here / name
            if not name.endswith("/"):
                with suppress(OSError):
                    if stat.S_ISREG((status := path.lstat()).st_mode):
                        yield path, status.st_size
            elif path.name not in SKIPPED_BY_SEARCH:
                inner.append(path)
        waiting += reversed(inner)


def resolve_user_path(boundary: Boundary, path: Path, hops: int = 40) -> Path:
    """The real path of one of the user's own files.

    Their links may lead anywhere. One in the workspace may not, as a tool could have made it:
    the user's dotfiles can be the workspace.
    """
    here, parts = Path(), path.absolute().parts
    for count, name in enumerate(parts, 1):
        here = Path(os.path.normpath(here / name))
        if not here.is_symlink():
            continue
        if here.is_relative_to(boundary.workspace) and not boundary.hides(here):
            return boundary.locate(str(here.joinpath(*parts[count:])))
        if not hops:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        return resolve_user_path(
            boundary, here.parent.joinpath(here.readlink(), *parts[count:]), hops - 1
        )
    return here


def safe_root(boundary: Boundary, folder: Path) -> Path:
    """The folder to open a real `folder` from, so that no tool can swap a link into its path."""
    return boundary.workspace if folder.is_relative_to(boundary.workspace) else folder


def read_text(boundary: Boundary, path: Path) -> str:
    return text_files.plain(files.read_file(safe_root(boundary, path.parent), path))


def find_named(boundary: Boundary, folder: Path, name: str) -> list[Path]:
    """The entries of a real `folder` that are called `name` in any case, the exact one first."""
    entries = files.list_folder(safe_root(boundary, folder), folder)
    alike = [entry for entry in entries if entry.lower() == name.lower()]
    return [folder / entry for entry in sorted(alike, key=lambda entry: entry != name)]


def first_sentence(error: Exception) -> str:
    """The first sentence of an error. The rest is advice to a model, not to the user."""
    return str(getattr(error, "strerror", None) or error).partition(". ")[0].rstrip(".")
