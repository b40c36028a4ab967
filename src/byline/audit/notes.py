"""What an audit says of its own reading: what it left out, and what it guessed at."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

EMPTY = "it is empty"
NOT_A_LOG = "it is not a log"
NO_RESPONSES = "no model's response was found in it"
REPEATED = "a response that was counted already"
NO_REPLY = "an exchange that is an error, or holds no model's reply"
BARE_COPY = "a copy of a parent's response, with too little left in it to judge"
ODD_RECORD = "a record of an unknown shape"
NOT_UNDERSTOOD = "it looks like a log, but no model's response was found in it; try --map"
A_KEY = "it is a key, which only the proxy reads"
SPLIT_CALLS = "calls that were made together are not marked, so each is counted as a response"
JOINED_CALLS = "calls in a row may be of one response or of several, and are counted as one"
_UNRELATED = (EMPTY, NOT_A_LOG, NO_RESPONSES)


@dataclass
class Skip:
    """Something in a file that was left out, and how many times."""

    file: str
    what: str
    line: int | None  # The first. None if it is the whole file, or the rest of it.
    count: int = 0

    @property
    def is_loss(self) -> bool:
        """Whether a response may have gone unread."""
        return self.what not in (*_UNRELATED, REPEATED, BARE_COPY, NO_REPLY, A_KEY)


@dataclass
class Notes:
    """What an audit read, what it skipped, and where it found each guessed field."""

    files: Counter[str] = field(default_factory=Counter)  # By format.
    taken: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Why a count of responses may be wrong, with the first such line in each file.
    doubts: dict[str, dict[str, int]] = field(default_factory=dict)
    _skips: dict[str, dict[str, Skip]] = field(default_factory=dict)

    @property
    def skips(self) -> list[Skip]:
        """Losses first."""
        every = (skip for of_file in self._skips.values() for skip in of_file.values())
        return sorted(every, key=lambda skip: not skip.is_loss)

    def skip(self, file: str, what: str, line: int | None = None) -> None:
        of_file = self._skips.setdefault(file, {})
        if what == EMPTY and of_file:  # Damage has left nothing of it.
            return
        if what == NO_RESPONSES and NOT_UNDERSTOOD in of_file:
            return
        of_file.setdefault(what, Skip(file, what, line)).count += 1

    def doubt(self, file: str, why: str, line: int) -> None:
        self.doubts.setdefault(why, {}).setdefault(file, line)

    def has_loss(self, file: str) -> bool:
        return any(skip.is_loss for skip in self._skips.get(file, {}).values())

    def take_back(self, file: str) -> list[Skip]:
        """Removes and returns the skips of a file's records, so that another reader can try."""
        of_file = self._skips.get(file, {})
        return [of_file.pop(skip.what) for skip in list(of_file.values()) if skip.line]

    def put_back(self, skips: list[Skip]) -> None:
        for skip in skips:
            self._skips[skip.file][skip.what] = skip

    def clear_not_a_log(self, file: str) -> None:
        """Stops listing a file as skipped for being no log, once the inventory has read it."""
        for what in _UNRELATED:
            self._skips.get(file, {}).pop(what, None)
