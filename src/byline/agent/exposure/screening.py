"""Keeping an ordinary session from going on with what is private."""

import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from byline.agent.entries import Entry, ToolFinished, UserMessage
from byline.agent.exposure.private_files import PrivateFiles
from byline.agent.exposure.sources import now_private
from byline.agent.projections import project
from byline.agent.session import load_entries
from byline.sandbox.privacy import PrivacyGuard
from byline.store import Database
from byline.store.access import private_texts
from byline.store.access.private_texts import PrivateText

_WAY_OUT = "Make the session private too, or start another."


class _WholeFiles:
    def __init__(self) -> None:
        self.digests: set[int] = set()

    def add(self, position: int, entry: Entry) -> None:
        if type(entry) is ToolFinished or type(entry) is UserMessage:
            self.digests.update(entry.sources.contents)


class Screening:
    """For one session and its subagents. Its methods use the store and the disk."""

    def __init__(self, database: Database, session: str, tell: Callable[[str], None]) -> None:
        self._database, self._session, self._tell = database, session, tell
        self._files, self._lock = PrivateFiles(database, tell), threading.Lock()
        self._cleared: list[Path] = []  # Private paths of which the session holds nothing.
        self._cleared_files: set[int] = set()

    def refresh(self, guard: PrivacyGuard, common: Sequence[str], afresh: bool = False) -> None:
        """Before a turn and before each model call, so that the proxy knows what is private."""
        with self._lock:
            self._files.refresh(common, afresh)
            for path in self._files.follow_moves(guard.boundary, afresh):
                self._tell(f"{path} was moved from a private folder, so it is private too.")

    def objection(self, guard: PrivacyGuard, entries: Sequence[Entry]) -> str | None:
        """Why no more of an ordinary session may be sent to a model."""
        if (chosen := guard.chosen()) != self._cleared:
            transcripts = cache(partial(load_entries, self._database))
            if path := now_private(self._session, transcripts, chosen):
                held = f"This session holds text from {path}, which has since been made private."
                return f"{held} {_WAY_OUT}"
            self._cleared, self._cleared_files = chosen, set()
        whole = project(_WholeFiles, entries).digests if chosen else set()
        if new := whole - self._cleared_files:
            if source := private_text(self._database).source_of_files(list(new)):
                return f"This session holds a copy of {source}, which is private. {_WAY_OUT}"
            self._cleared_files |= new
        return None


def private_text(database: Database, written_too: bool = False) -> PrivateText:
    return PrivateText(database.query(private_texts.stored_digests, written_too))
