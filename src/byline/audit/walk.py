"""The ordinary files under a path."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from byline.audit.notes import A_KEY, Notes
from byline.audit.sources import cause_of


class Identity(NamedTuple):
    """What tells one file from another, whichever path leads to it."""

    device: int
    inode: int
    size: int


def files_under(path: Path, notes: Notes) -> Iterator[tuple[Identity, str]]:
    """Each is named by a string, which takes a fifth of a path's memory."""
    is_folder = path.is_dir()
    for file in _walk(path, notes) if is_folder else [path]:
        try:
            status = file.stat()
        except OSError as error:
            notes.skip(str(file), cause_of(error))
            continue
        if is_folder and not stat.S_ISREG(status.st_mode):  # A pipe is read only if it is named.
            notes.skip(str(file), "it is not an ordinary file")
        else:
            yield Identity(status.st_dev, status.st_ino, status.st_size), str(file)


def _walk(top: Path, notes: Notes) -> Iterator[Path]:
    """Subagents' own files come first, since their parents' may repeat what they hold."""

    def complain(error: OSError) -> None:
        notes.skip(error.filename, cause_of(error))

    for written, folders, names in sorted(os.walk(top, onerror=complain), key=_deepest_first):
        folder = Path(written)
        for link in (folder / name for name in folders if (folder / name).is_symlink()):
            notes.skip(str(link), "it is a link to a folder")
        holds_keys = folder.name == "keys" and (folder.parent / "byline.db").exists()
        for name in sorted(names, key=lambda name: (not name.startswith("agent-"), name)):
            if holds_keys:
                notes.skip(str(folder / name), A_KEY)
            elif not (name.endswith(("-wal", "-shm")) and name[:-4] in names):
                yield folder / name


def _deepest_first(walked: tuple[str, list[str], list[str]]) -> tuple[int, str]:
    return -walked[0].count(os.sep), walked[0]
