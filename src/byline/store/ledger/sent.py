"""The calls that were really sent, in the few columns that `byline seen` needs of very many."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from byline.store.db.driver import Driver

_OPENED = "FROM ledger WHERE entry = 'opened'"
_REFUSED = "SELECT receipt FROM ledger WHERE status = 'refused'"
_SENT = f"receipt NOT IN ({_REFUSED})"
_CALLS = f"SELECT session, time, receipt, model, lane, position, purpose, token {_OPENED}"


class SentCall(NamedTuple):
    """A call that was not refused, whatever became of it."""

    session: str
    time: str
    receipt: str
    model: str
    lane: str
    position: int | None
    purpose: str | None
    token: str | None


class SentCalls:
    """Reads within one view of the store."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._refused = {it for (it,) in driver.run(_REFUSED)}

    def by_session(self, sessions: Collection[str]) -> dict[str, list[SentCall]]:
        """The agent's own, in order."""
        found = defaultdict(list)
        for row in self._driver.run_in(f"{_CALLS} AND token IS NULL AND session IN", sessions):
            if row[2] not in self._refused:
                found[row[0]].append(SentCall._make(row))
        return {session: sorted(calls) for session, calls in found.items()}

    def among(self, receipts: Collection[str]) -> list[SentCall]:
        rows = self._driver.run_in(f"{_CALLS} AND receipt IN", set(receipts) - self._refused)
        return sorted(map(SentCall._make, rows), key=lambda it: it.time)

    def models_by_session(self) -> list[tuple[str, str, str]]:
        """Each with the time of its last call there."""
        query = f"SELECT session, model, max(time) {_OPENED} AND token IS NULL AND {_SENT}"
        return self._driver.run(f"{query} GROUP BY session, model")

    def without_transcript(self) -> list[tuple[str | None, str, int]]:
        """By token and model, how many there were. With no token, their session was deleted.

        Speech outside any conversation, as by `byline speak`, has its purpose for a token.
        """
        speech = "CASE WHEN session IS NULL AND purpose IN ('transcription', 'synthesis')"
        query = f"""SELECT coalesce(token, {speech} THEN purpose END), model, count(*) {_OPENED}
        AND (token IS NOT NULL OR session IS NULL OR session NOT IN (SELECT id FROM sessions))
        AND (session IS NOT NULL OR coalesce(purpose, '') NOT IN ('check', 'probe'))
        AND {_SENT} GROUP BY 1, 2"""
        return self._driver.run(query)

    def changed_by(self, words: str) -> set[str]:
        """The receipts that list a change with these words."""
        rows = self._driver.run("SELECT receipt FROM ledger WHERE changes LIKE ?", f"%{words}%")
        return {receipt for (receipt,) in rows}

    def length_at(self, session: str, time: str) -> int:
        """Of its transcript, for a receipt from before they held that."""
        query = "SELECT count(*) FROM transcript WHERE session = ? AND time < ?"
        return int(self._driver.run(query, session, time)[0][0])
