"""Receipts with their measurements, in the form that pooling takes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import get_args

import msgspec

from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.pooling import Observation
from byline.llm.fingerprints.timeline import TimedReply
from byline.llm.fingerprints.verdict import SIGNED_AS, Judgement, Verdict
from byline.store.db.driver import Driver

LATEST = 250  # So many of a model's latest calls are read, and as many from all the earlier ones.
LATEST_COUNTED = 40  # The same for measurements, each of which takes a millisecond to weigh.

_REPLIES = """
SELECT o.time, o.token, o.session, c.reported, c.verdict, c.family, c.host, c.evidence, m.numbers
FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
LEFT JOIN measurements m ON m.receipt = o.receipt
WHERE c.verdict IS NOT NULL AND o.model = ? AND o.time IN"""
_UNMASKED = """
SELECT DISTINCT o.model FROM ledger c JOIN ledger o ON o.receipt = c.receipt AND o.entry = 'opened'
WHERE c.verdict = 'unmasked' AND c.family = ?"""


def models_called(driver: Driver) -> list[str]:
    return [it for (it,) in driver.run("SELECT DISTINCT model FROM spending ORDER BY model")]


def models_of_conversation(driver: Driver, session: str, token: str | None) -> list[str]:
    query = "SELECT DISTINCT model FROM ledger WHERE session = ? AND coalesce(token, '') = ?"
    return sorted(it for (it,) in driver.run(query, session, token or ""))


def replies_of_model(driver: Driver, model: str) -> tuple[int, list[TimedReply]]:
    """How many calls it has had, and a sample of their replies in time order.

    Counted replies are sampled apart, since few of a busy lane's are counted.
    """
    called, counted = (
        driver.run(f"SELECT time FROM {table} WHERE model = ? ORDER BY time", model)
        for table in ("ledger", "measurements")
    )
    weighed = set(_sample(counted, LATEST_COUNTED))
    return len(called), _at(driver, model, {*_sample(called, LATEST), *weighed}, weighed)


def replies_of_conversation(
    driver: Driver, model: str, session: str, token: str | None
) -> list[TimedReply]:
    query = """SELECT time FROM ledger
    WHERE session = ? AND model || '' = ? AND coalesce(token, '') = ? ORDER BY time"""
    times = set(_sample(driver.run(query, session, model, token or ""), LATEST))
    own = _conversation(token, session)
    return [it for it in _at(driver, model, times, times) if it.observation.conversation == own]


def unmasked_as(driver: Driver, family: str) -> set[str]:
    """The models whose names claim no maker, and that have answered with this one's signals."""
    return {model for (model,) in driver.run(_UNMASKED, family)}


def _sample(rows: Sequence[tuple[str]], latest: int) -> list[str]:
    earlier = rows[:-latest]
    count = min(latest, len(earlier))
    # Steps of the golden ratio, since even ones could miss a model that takes every nth call.
    spread = (int((n + n * 0.618034 % 1) * len(earlier) / count) for n in range(count))
    chosen = earlier if count == len(earlier) else [earlier[at] for at in spread]
    return [time for (time,) in (*chosen, *rows[-latest:])]


def _at(driver: Driver, model: str, times: set[str], weighed: set[str]) -> list[TimedReply]:
    """The replies of those times. Those of the times in `weighed` have their measurements."""
    rows = sorted(driver.run_in(_REPLIES, times, model), key=lambda row: row[0])
    return [
        TimedReply(
            time,
            Observation(
                _judgement(*found),
                _measurement(numbers) if time in weighed else None,
                _conversation(token, session),
            ),
            reported or "",
        )
        for time, token, session, reported, *found, numbers in rows
    ]


def _conversation(token: str | None, session: str | None) -> str | None:
    """An outside client can give its session any name."""
    return session and f"{token or ''}/{session}"


@lru_cache(1024)
def _judgement(verdict: Verdict, family: str | None, host: str | None, listed: str) -> Judgement:
    if verdict not in get_args(Verdict):  # It is damaged, which `byline verify` reports.
        return Judgement("inconclusive")
    evidence: tuple[str, ...] = ()
    with suppress(msgspec.DecodeError, TypeError):
        evidence = msgspec.json.decode(listed, type=tuple[str, ...])
    signed = (it.removeprefix(SIGNED_AS) for it in evidence if it.startswith(SIGNED_AS))
    return Judgement(verdict, family, host, evidence, next(signed, None))


def _measurement(numbers: str | None) -> Measurement | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(numbers, type=Measurement) if numbers else None
    return None
