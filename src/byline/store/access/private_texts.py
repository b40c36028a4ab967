"""Digests of what private files hold, and looking for them in other text."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from byline.core.digests import pieces
from byline.core.digests.matching import FileDigests, Matcher, pack
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.tables import private_texts

COMMON = Path("(common)")  # The row for text that is no secret, though private files have it.


class PrivateFile(NamedTuple):
    """A private file as it was when its digests were taken."""

    stamp: str
    identity: str
    chosen: bool


def private_files(database: Database) -> dict[Path, PrivateFile]:
    query = select(*private_texts.c["path", "stamp", "identity", "chosen"])
    with database.read() as connection:
        rows = connection.execute(query)
        return {Path(os.fsdecode(path)): PrivateFile(*facts) for path, *facts in rows}


def digests_of(database: Database, path: Path) -> bytes:
    with database.read() as connection:
        query = select(private_texts.c.digests).filter_by(path=os.fsencode(path))
        return connection.scalar(query) or b""


def put_texts(database: Database, new: Iterable[tuple[PrivateFile, FileDigests]]) -> None:
    with database.write() as connection:
        for file, digests in new:
            path, version = os.fsencode(digests.name), secrets.randbits(40)
            facts = {"needed": digests.needed, "digests": digests.packed, **file._asdict()}
            connection.execute(delete(private_texts).filter_by(path=path))
            connection.execute(insert(private_texts).values(path=path, version=version, **facts))


def remove_texts(database: Database, paths: Iterable[Path]) -> None:
    with database.write() as connection:
        for path in paths:
            connection.execute(delete(private_texts).filter_by(path=os.fsencode(path)))


def version(driver: Driver) -> int | None:
    """It differs after any change, and is None if there are no private files."""
    found: int | None = driver.run("SELECT sum(version) FROM private_texts")[0][0]
    return found


def stored_digests(driver: Driver, written_too: bool = False) -> list[FileDigests]:
    """A file that a private session wrote may be mostly text that was never secret."""
    rows = driver.run("SELECT path, digests, needed, chosen FROM private_texts")
    return [
        FileDigests(os.fsdecode(bytes(path)), bytes(packed), needed)
        for path, packed, needed, chosen in rows
        if chosen or written_too
    ]


class PrivateText:
    """Names the private file, if any, that some text or some bytes come from."""

    def __init__(self, files: list[FileDigests]) -> None:
        common = b"".join(it.packed for it in files if it.name == str(COMMON))
        files = [it for it in files if it.name != str(COMMON) and it.packed]
        self._matcher = Matcher(files, common) if files else None

    def source_of(self, text: str) -> str | None:
        if not self._matcher:
            return None
        return self._matcher.match(pack(pieces.of_text(text, every_run=True)))

    def source_of_files(self, digests: list[int]) -> str | None:
        """By the digests of whole files."""
        return self._matcher.match(pack(digests)) if self._matcher else None
