"""Whose changes a scan has found. No I/O.

There is a scan at each call's start and end, so the same calls ran from the last scan to this
one. What changed while none ran is the user's, and is not recorded.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from byline.sandbox.snapshots.calls import RecordedCall
from byline.sandbox.snapshots.changes import Certainty, Changes, FileChange

_SUREST_FIRST: tuple[Certainty, ...] = ("sure", "assumed", "unsure")


def attribute(changes: Changes, calls: Sequence[RecordedCall]) -> dict[str, Changes]:
    """Each session's share of the changes."""
    shares = {call.session: Changes() for call in calls}
    for change in changes.files:
        sessions, certainty = _authors(change, calls)
        for session in sessions:
            shares[session].files.append(replace(change, certainty=certainty))
    for call in calls:
        share = shares[call.session]
        share.not_covered, share.lost = changes.not_covered, changes.lost
        # With only a background process running, a commit is far more likely to be the user's.
        if call.certainty != "unsure":
            share.refs = changes.refs
    return shares


def _authors(change: FileChange, calls: Sequence[RecordedCall]) -> tuple[set[str], Certainty]:
    for certainty in _SUREST_FIRST:
        sessions = {call.session for call in calls if call.certainty_of(change) == certainty}
        if len(sessions) == 1:
            return sessions, certainty
        if sessions:
            return sessions, "unsure"
    return set(), "unsure"
