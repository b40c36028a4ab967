"""What a path that is not there may have meant. It names only what the session may read."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import PurePath

from byline.agent.context import paths
from byline.core.errors import BylineError
from byline.sandbox.workspace import Sandbox

_MOST_SUGGESTED = 3
_MOST_WALKED = 5000


def suggest(sandbox: Sandbox, name: str) -> list[str]:
    found = list(islice(_respelt(sandbox, PurePath(), PurePath(name).parts), _MOST_SUGGESTED))
    moved = islice(_elsewhere(sandbox, PurePath(name).name), _MOST_SUGGESTED)
    if not any(_folded(it.name) == _folded(PurePath(name).name) for it in found):
        found = [*moved, *found]
    return [str(it) for it in dict.fromkeys(found)][:_MOST_SUGGESTED]


def _respelt(sandbox: Sandbox, folder: PurePath, parts: tuple[str, ...]) -> Iterator[PurePath]:
    """The paths under `folder` whose every part is the one given, or nearly."""
    if not parts:
        if _is_readable(sandbox, folder):
            yield folder
        return
    first, rest = parts[0], parts[1:]
    # What lies above an absolute path cannot be listed, so such parts are taken as given.
    if rest and (_is_readable(sandbox, folder / first) or _is_refused(sandbox, folder / first)):
        yield from _respelt(sandbox, folder / first, rest)
        return
    with suppress(BylineError, OSError):
        entries = {_folded(it.rstrip("/")): it for it in sandbox.list(str(folder))[:_MOST_WALKED]}
        wanted = _folded(first)
        near = [wanted] if wanted in entries else get_close_matches(wanted, entries, cutoff=0.75)
        near += [it for it in entries if _stem(it) == _stem(wanted) and it not in near]
        for entry in near[:_MOST_SUGGESTED]:
            yield from _respelt(sandbox, folder / entries[entry], rest)


def _elsewhere(sandbox: Sandbox, name: str) -> Iterator[PurePath]:
    workspace, wanted = sandbox.boundary.workspace, _folded(name)
    with suppress(OSError):
        walked = paths.walk(workspace, workspace, sandbox.boundary.hides)
        for path, _ in islice(walked, _MOST_WALKED):
            if _folded(path.name) == wanted:
                yield path.relative_to(workspace)


def _is_readable(sandbox: Sandbox, path: PurePath) -> bool:
    return not _is_refused(sandbox, path) and os.path.exists(sandbox.locate(str(path)))


def _is_refused(sandbox: Sandbox, path: PurePath) -> bool:
    try:
        sandbox.locate(str(path))
    except BylineError:
        return True
    return False


def _folded(name: str) -> str:
    """macOS parts accents from their letters, and puts narrow spaces in some names."""
    return unicodedata.normalize("NFKC", name).casefold()


def _stem(name: str) -> str:
    return os.path.splitext(name)[0]
