"""Making a backup of a home, which may be in use."""

import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path, PurePosixPath

from byline.core.config import Home
from byline.core.system.files import locked, replacing
from byline.store.backup.archive import ArchiveWriter, writing_archive
from byline.store.backup.contents import is_backed_up
from byline.store.db.copying import copy_to_file
from byline.store.db.database import Database

Tell = Callable[[str], None]


def back_up(home: Home, path: Path, tell: Tell) -> None:
    """The file appears whole or not at all."""
    with (
        tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch,
        Database(home.store) as database,
        replacing(path) as file,
        writing_archive(file) as archive,
    ):
        # The store first, so that each of its turns has its snapshot in the backup.
        tell("the store")
        copy_to_file(database, store := Path(scratch, "backup.db"), lambda *_: None)
        archive.add_file(PurePosixPath(home.database.name), store)
        for entry in sorted(home.root.iterdir()):
            if is_backed_up(home, entry.name):
                tell(entry.name)
                _add(home, archive, entry, tell)
        # The guards last, so that they cover all that came before.
        _add(home, archive, home.guards, tell)


def _add(home: Home, archive: ArchiveWriter, path: Path, tell: Tell) -> None:
    name = PurePosixPath(path.relative_to(home.root))
    # Settings and keys are often links into a folder of dotfiles, and a backup must hold them.
    is_followed = path.parent in (home.root, home.keys)
    try:
        if path.is_symlink() and not is_followed:
            archive.add_link(name, target := os.readlink(path))
            tell(f"{name} is saved as a link to {target}, without what is there.")
        elif path.is_dir():
            with _lock_of(home, path):
                entries = sorted(path.iterdir())
                archive.add_folder(name)
                for entry in entries:
                    _add(home, archive, entry, tell)
        elif path.is_file():
            archive.add_file(name, path)
        elif os.path.lexists(path):
            tell(f"{name} is left out: it is not a file or a folder, nor a link to one.")
    except FileNotFoundError:
        pass  # It was deleted a moment ago.


def _lock_of(home: Home, folder: Path) -> AbstractContextManager[None]:
    """The lock that the folder's writers take, where its files must agree with each other."""
    if folder == home.memory:
        return locked(folder / ".lock")
    if folder.parent == home.snapshots:
        return locked(folder / "lock")
    return nullcontext()
