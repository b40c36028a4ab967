"""Where a Codex fork's copy of its parent ends. The copied lines bear the time of the fork."""

import re
from typing import Any

from byline.audit.response import seconds

_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_COPYING_SECONDS = 1


class Fork:
    """The start of a forked session, which repeats its parent until its own first turn."""

    def __init__(self, session: Any, time: Any, first_ordinal: Any) -> None:
        self._made, self._time = _minted(session), seconds(time)
        self._first_ordinal = first_ordinal
        self.is_copying = True
        self.is_sure = True  # False if the clock alone showed where the copy ends.

    def see(self, turn: Any, time: Any, ordinal: Any) -> None:
        """Takes the next record that begins a turn or a response."""
        if not self.is_copying:
            return
        if type(ordinal) is int and type(self._first_ordinal) is int:
            self.is_copying = ordinal < self._first_ordinal
        elif self._made and (began := _minted(turn)):
            self.is_copying = began < self._made
        elif not self._time or not 0 < seconds(time) <= self._time + _COPYING_SECONDS:
            self.is_copying = self.is_sure = False


def _minted(written: Any) -> int | None:
    """The milliseconds with which a UUID of version 7 begins."""
    found = _UUID7.match(written) if isinstance(written, str) else None
    return int(found[1] + found[2], 16) if found else None
