"""What a session's turns changed in its workspace, as diffs. They are made from the snapshots."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from byline.agent import diffs, transcript
from byline.agent.entries import Entry
from byline.agent.exposure.programs import names
from byline.agent.runtime import privacy_guard_for
from byline.agent.session import load_entries
from byline.core.errors import NotFound, UsageError
from byline.sandbox.boundary import PathSet
from byline.sandbox.privacy.tree import contents
from byline.sandbox.snapshots import Snapshots
from byline.sandbox.snapshots.review import ChangedFile, TurnChanges, net
from byline.sandbox.snapshots.storage import DamagedBlob, digest
from byline.sandbox.snapshots.tree import TreeEntry
from byline.server.schemas import FileDiff, TurnDiff, WhichTurn
from byline.server.services import Services
from byline.store.sessions.records import SessionInfo

_MOST_FILES = 1000
_LONGEST_TOGETHER = 1_000_000  # Characters of diffs in one answer.
_MOST_BYTES_COMPARED = 32 * 2**20

log = logging.getLogger(__name__)


def parse_turn(text: str | None) -> WhichTurn | None:
    if text is None:
        return None
    if text == "all":
        return "all"
    if text.isascii() and text.isdigit() and len(text) < 10 and int(text):
        return int(text)
    raise UsageError("A turn is a number from 1, or `all`.")


def turn_positions(entries: Sequence[Entry]) -> list[int]:
    """Where each turn's request stands, which is how the snapshots know the turn."""
    return [position for position, entry in enumerate(entries) if transcript.is_request(entry)]


def position_of(turn: int, positions: list[int]) -> int:
    if not 0 < turn <= len(positions):
        raise NotFound(f"There is no turn {turn}. The conversation has had {len(positions)}.")
    return positions[turn - 1]


def diff_of(services: Services, info: SessionInfo, turn: WhichTurn | None) -> TurnDiff:
    """It reads the store and the snapshots."""
    return SessionChanges(services, info).diff(turn)


class SessionChanges:
    """One look at what a session changed. It reads the store and the snapshots."""

    def __init__(self, services: Services, info: SessionInfo) -> None:
        if info.parent:
            raise UsageError(f"A subagent's changes are part of its parent's. Name {info.parent}.")
        self._services, self._info, self._workspace = services, info, Path(info.workspace)
        self._snapshots = Snapshots(services.home.snapshots)
        # Before the transcript, which then has every turn that the snapshots know.
        changed = self._snapshots.changes_by_turn(self._workspace, info.id)
        self.entries = load_entries(services.store.database, info.id)
        self.positions = turn_positions(self.entries)
        numbered = enumerate(self.positions, 1)
        self.turns = {number: changed[place] for number, place in numbered if place in changed}
        self._private, self._private_blobs = self._find_private()

    def diff(
        self, turn: WhichTurn | None, longest: int = _LONGEST_TOGETHER, most: int = _MOST_FILES
    ) -> TurnDiff:
        turn = turn or self._latest()
        changes = self._changes_of(turn)
        files, bytes_left = [], _MOST_BYTES_COMPARED
        for changed in changes.files[:most]:
            files.append(shown := self._file(changed, longest if bytes_left > 0 else 0))
            longest -= len(shown.diff)
            bytes_left -= 0 if shown.too_large else sum(map(_size, (changed.before, changed.after)))
        return TurnDiff(
            self._info.id,
            turn,
            [*self.turns],
            files,
            more_files=len(changes.files) - len(files),
            not_covered=list(names(map(os.fsdecode, changes.not_covered))),
            partial=self._is_partial(turn),
        )

    def _latest(self) -> int | None:
        """One whose changes are still there comes first."""
        standing = (n for n, it in self.turns.items() if not all(f.is_reverted for f in it.files))
        return max(standing, default=max(self.turns, default=None))

    def _changes_of(self, turn: WhichTurn | None) -> TurnChanges:
        if turn == "all":
            turns = self.turns.values()
            standing = (file for it in turns for file in it.files if not file.is_reverted)
            return TurnChanges(net(standing), sorted({p for it in turns for p in it.not_covered}))
        if turn:
            position_of(turn, self.positions)
        return self.turns.get(turn or 0, TurnChanges([], []))

    def _is_partial(self, turn: WhichTurn | None) -> bool:
        """Whether it reaches back to a turn whose snapshot may have been dropped."""
        kept, has_dropped = self._snapshots.kept_turns(self._workspace, self._info.id)
        if not (has_dropped and self.positions):
            return False
        first = self.positions[turn - 1 if isinstance(turn, int) else 0]
        return not kept or first < min(kept)

    def _find_private(self) -> tuple[PathSet, set[str]]:
        """A file may have become private since an ordinary session changed it."""
        if self._info.private or not self.turns:
            return PathSet([]), set()
        services, database = self._services, self._services.store.database
        settings, folder = services.settings(), self._workspace
        privacy = privacy_guard_for(services.home, database, settings, folder, True, log.info)
        return PathSet(privacy.paths()), set(map(digest, contents(privacy.chosen())))

    def _file(self, changed: ChangedFile, room: int) -> FileDiff:
        before, after = changed.before, changed.after
        file = FileDiff(
            names([os.fsdecode(changed.path)])[0],
            "modified" if before and after else "added" if after else "deleted",
            reverted=changed.is_reverted,
            unsure=changed.is_unsure,
        )
        if before and after and before.mode != after.mode:
            file = replace(file, permissions=(f"{before.mode:o}", f"{after.mode:o}"))
        is_a_copy = any(it and it.blob in self._private_blobs for it in (before, after))
        if is_a_copy or self._private(self._workspace / os.fsdecode(changed.path)):
            return replace(file, private=True)
        if room <= 0 or max(_size(before), _size(after)) > diffs.LARGEST_COMPARED:
            return replace(file, too_large=True)
        try:
            found = diffs.compare(self._read(before), self._read(after))
        except DamagedBlob:  # No copies are made of a workspace that a command has overfilled.
            return replace(file, too_large=True)
        return replace(
            file,
            added=found.added,
            removed=found.removed,
            diff=found.text,
            binary=found.omitted == "binary",
            too_large=found.is_cut or found.omitted == "too_large",
        )

    def _read(self, entry: TreeEntry | None) -> bytes:
        if entry is None:
            return b""
        if entry.kind == "link":
            return b"A link to %b\n" % entry.link
        return self._snapshots.read_blob(self._workspace, entry.blob)


def _size(entry: TreeEntry | None) -> int:
    return entry.stamp[2] if entry else 0
