"""Putting a backup in the place of a home's contents, which are moved aside and never deleted."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from byline.core.config import Home
from byline.core.config.store import server_in
from byline.core.errors import BylineError, Conflict, UsageError
from byline.core.system.files import locked
from byline.store.backup.contents import is_backed_up, store_files
from byline.store.backup.settings import adapt_settings
from byline.store.backup.staging import is_store_alone, stage
from byline.store.db.database import Database
from byline.store.db.guard_file import load_guards, save_guards
from byline.store.db.guards import NO_GUARDS, combined
from byline.store.db.in_use import InUse

_STAGING = ".restore-"


class Restored(NamedTuple):
    """What a restore did."""

    aside: Path | None  # Where the replaced files are, if there were any.
    is_store_alone: bool
    was_on_server: bool  # The backup's settings named one.


def restore(home: Home, file: Path, confirm: Callable[[list[str]], None]) -> Restored:
    """`confirm` is given the guards that cannot be kept, if any, and raises to stop it."""
    store_alone = is_store_alone(file)
    if store_alone and server_in(home.config):
        raise UsageError(
            f"{file} is a store alone, and this home's is on PostgreSQL. Remove database from "
            f"{home.config}, restore it, and run `byline store copy` with an empty database."
        )
    with locked(home.root / "restore.lock"), _staging_folder(home) as staged:
        with _stopped(home):
            pass  # Say so now, and not after the unpacking and the question.
        stage(file, staged)
        was_on_server = _names_a_server(staged)
        concerns = _save_current_guards(home)
        if not store_alone:
            concerns += adapt_settings(home, staged)
        if concerns:
            confirm(concerns)
        with _stopped(home):
            aside = _swap(home, staged, file, store_alone)
    with Database(home.database):
        pass  # Opening it puts the guards back.
    return Restored(aside, store_alone, was_on_server)


@contextmanager
def _staging_folder(home: Home) -> Iterator[Home]:
    for left in home.root.glob(f"{_STAGING}*"):  # By a restore that was killed.
        shutil.rmtree(left)
    with tempfile.TemporaryDirectory(dir=home.root, prefix=_STAGING) as folder:
        yield Home(Path(folder), home.cache)


@contextmanager
def _stopped(home: Home) -> Iterator[None]:
    """No process has the store open, and none can open it meanwhile."""
    with locked(home.database.with_suffix(".lock")), InUse(home.database) as in_use:
        if not in_use.is_alone:
            raise Conflict(
                "Byline is running. Stop `byline serve`, `byline proxy` and any chat first."
            )
        yield


def _save_current_guards(home: Home) -> list[str]:
    """Opening the store does it. Returns the problem, if its guards are not known."""
    has_store = home.database.exists() or _names_a_server(home)
    if has_store:
        with suppress(BylineError), Database(home.store):
            pass
    if load_guards(home.guards) is None and has_store:
        return [
            "Today's store cannot be read, so privacy marks, revocations and kill switches that "
            "are newer than the backup will be lost."
        ]
    return []


def _names_a_server(home: Home) -> bool:
    try:
        return server_in(home.config) is not None
    except UsageError:  # It is misspelt.
        return True


def _swap(home: Home, staged: Home, file: Path, store_alone: bool) -> Path | None:
    guards = combined(
        load_guards(home.guards) or NO_GUARDS, load_guards(staged.guards) or NO_GUARDS
    )
    save_guards(home.guards, guards)
    outgoing = [path for path in store_files(home) if os.path.lexists(path) and path != file]
    incoming = [path for path in store_files(staged) if path.exists()]
    if not store_alone:
        outgoing += _replaceable(home, home)
        incoming += _replaceable(home, staged)
    _flush(staged.root.rglob("*"))  # It must be on the disk before the old is moved.
    home.restoring.touch(mode=0o600)
    _flush([home.root])
    aside = _move_aside(home, outgoing) if outgoing else None
    for path in incoming:
        path.rename(home.root / path.name)
    _flush([home.root])
    home.restoring.unlink()
    return aside


def _flush(paths: Iterable[Path]) -> None:
    for path in paths:
        if not path.is_symlink():
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _replaceable(home: Home, among: Home) -> list[Path]:
    # The API's token may have been changed because it leaked, so the old one must not return.
    kept = home.api_token.name if home.api_token.exists() else None
    found = sorted(among.root.iterdir())
    return [path for path in found if is_backed_up(home, path.name) and path.name != kept]


def _move_aside(home: Home, paths: list[Path]) -> Path:
    home.replaced.mkdir(mode=0o700, exist_ok=True)
    prefix = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-"
    aside = Path(tempfile.mkdtemp(dir=home.replaced, prefix=prefix))
    for path in paths:
        path.rename(aside / path.name)
    return aside
