"""Answers whose fingerprints were another model's. Only receipts know, and not the daily totals."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from byline.core.text import plural
from byline.store.db.driver import Driver

_FOUND = """
SELECT o.receipt, o.time, o.token, o.session, o.model, c.family
FROM ledger c JOIN ledger o ON o.receipt = c.receipt AND o.entry = 'opened'
WHERE c.verdict = 'mismatch'
"""


class MismatchedCall(NamedTuple):
    """One such answer."""

    receipt: str
    time: str
    token: str | None
    session: str | None
    model: str
    family: str | None


class MismatchCount(Struct, frozen=True):
    """How many of one model's answers had the fingerprints of one other family."""

    model: str
    family: str | None
    calls: int

    def in_words(self) -> str:
        family = f", of the {self.family} family" if self.family else ""
        answers = plural(self.calls, "answer")
        return f"{answers} from {self.model} had the fingerprints of another model{family}."


def mismatched(driver: Driver) -> list[MismatchedCall]:
    return [MismatchedCall(*row) for row in driver.run(_FOUND)]


def counted(calls: Iterable[MismatchedCall]) -> list[MismatchCount]:
    """The most frequent first."""
    counts = Counter((it.model, it.family) for it in calls)
    return [MismatchCount(*key, count) for key, count in counts.most_common()]


def mismatches_by_model(driver: Driver) -> Counter[str]:
    return Counter(it.model for it in mismatched(driver))


def mismatches_by_lane(driver: Driver) -> Counter[str]:
    return Counter(it.model.partition("/")[0] for it in mismatched(driver))
