"""Reading the refs and working state of a git folder that a command may have written."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from byline.sandbox import files
from byline.sandbox.boundary import Denied
from byline.sandbox.git.repositories import entries_of

OBJECT_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
STASH = "refs/stash"
_STATE_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer", "refs/bisect")
_STATE_FILE = re.compile(
    r"HEAD|index|sharedindex\.[0-9a-f]+|[A-Z_]+_(HEAD|MSG|EDITMSG)|(MERGE|BISECT)_[A-Z_]+"
)


class StashEntry(NamedTuple):
    """One line of the stash's log."""

    commit: str
    author: str
    message: str


def read(folder: Path, name: str) -> bytes | None:
    """None for what is missing, a link, or no ordinary file."""
    with suppress(OSError, Denied):
        return files.read_file(folder, folder / name)
    return None


def names_under(folder: Path, name: str) -> Iterator[str]:
    """The files in a subfolder, by their paths from `folder`. No link is followed."""
    waiting = [name]
    while waiting:
        here = waiting.pop()
        with suppress(OSError):
            for entry in files.list_folder(folder, folder / here):
                if entry.endswith("/"):
                    waiting.append(f"{here}/{entry[:-1]}")
                else:
                    yield f"{here}/{entry}"


def working_state(folder: Path) -> dict[str, bytes]:
    """What belongs to one working tree: HEAD, the index, and a merge or rebase under way."""
    names = [path.name for path in entries_of(folder) if _STATE_FILE.fullmatch(path.name)]
    names += [name for inner in _STATE_FOLDERS for name in names_under(folder, inner)]
    contents = {name: read(folder, name) for name in [*names, "logs/HEAD"]}
    state = {name: data for name, data in contents.items() if data is not None}
    if "FETCH_HEAD" in state:
        state["FETCH_HEAD"] = os.fsencode(without_logins(os.fsdecode(state["FETCH_HEAD"])))
    return state


def refs_in(folder: Path) -> dict[str, str]:
    """By name, the object of each ref that is not symbolic."""
    packed = os.fsdecode(read(folder, "packed-refs") or b"")
    refs = {name: target for target, name in re.findall(rf"(?m)^({OBJECT_ID}) (refs/\S+)$", packed)}
    for name in names_under(folder, "refs"):
        target = os.fsdecode(read(folder, name) or b"").strip()
        if re.fullmatch(OBJECT_ID, target) and not name.startswith(_STATE_FOLDERS):
            refs[name] = target
    return refs


def stash_in(folder: Path) -> list[StashEntry]:
    """The oldest first."""
    log = os.fsdecode(read(folder, f"logs/{STASH}") or b"")
    lines = re.findall(rf"(?m)^{OBJECT_ID} ({OBJECT_ID}) (.*?) <[^\t\n]*\t?([^\0\n]*)$", log)
    return [StashEntry(*line) for line in lines]


def without_logins(text: str) -> str:
    """Takes user names, passwords and queries out of addresses. ssh's user name is no secret."""
    text = re.sub(r"(?<!ssh)(://)[^/\s]*@|(ssh://[^/\s:@]*):[^/\s]*(@)", r"\1\2\3", text)
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", text)
