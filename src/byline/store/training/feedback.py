"""What people and programs have said of answers."""

from collections.abc import Collection, Iterator
from typing import Literal

from msgspec import Struct

from byline.core.conversation import timestamp
from byline.core.errors import Forbidden, NotFound, UsageError
from byline.store.access.tokens import Token
from byline.store.db.driver import Driver
from byline.store.db.locks import lock

LARGEST_SCORE = 1_000_000
_CALL = """
SELECT o.token, o.time, c.status FROM ledger o
LEFT JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
WHERE o.receipt = ? AND o.entry = 'opened'
"""
_LAST = """
SELECT o.receipt FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.status = 'ok'
JOIN sessions s ON s.id = o.session AND s.rollout IS NULL
WHERE o.token IS NULL AND o.purpose = 'main' ORDER BY o.time DESC LIMIT 1
"""
_ALL = "SELECT receipt, nullif(rival, ''), kind, value, time FROM feedback"


class FeedbackRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """A request to give feedback: the public body of both feedback routes."""

    receipt: str
    thumb: Literal["up", "down", "none"] | None = None  # The last takes back a score too.
    score: float | None = None
    over: str | None = None  # The receipt of an answer that was not as good.
    clear: bool = False


class Feedback(Struct, frozen=True):
    """One thumb, score or preference."""

    receipt: str
    over: str | None
    kind: Literal["thumb", "score", "preference"]
    value: float  # 1 for a thumb that is up and for a preference, 0 for a thumb that is down.
    time: str


def give(driver: Driver, given: FeedbackRequest, token: Token | None = None) -> None:
    """Within a transaction. An outside client can speak only of its own calls."""
    said = (given.thumb, given.score, given.over, given.clear or None)
    if sum(it is not None for it in said) != 1:
        raise UsageError("Feedback needs exactly one of thumb, score, over and clear.")
    if given.score is not None and not abs(given.score) <= LARGEST_SCORE:
        raise UsageError(f"A score must be a number from -{LARGEST_SCORE:,} to {LARGEST_SCORE:,}.")
    receipt, rival = given.receipt, given.over or ""
    _check(driver, receipt, token, needs_answer=given.over is not None)
    if given.over is not None:
        _check(driver, rival, token, needs_answer=True)
    if receipt == rival:
        raise UsageError(f"{receipt} cannot be preferred to itself.")
    for each in sorted(filter(None, (receipt, rival))):
        lock(driver, f"feedback {each}")
    if given.clear:
        driver.run("DELETE FROM feedback WHERE receipt = ? OR rival = ?", receipt, receipt)
        return
    for pair in (
        (receipt, rival),
        (rival, receipt),
    ):  # The latest feedback replaces the one before.
        driver.run("DELETE FROM feedback WHERE receipt = ? AND rival = ?", *pair)
    if given.thumb == "none":
        return
    if given.score is not None:
        kind, value = "score", given.score
    elif given.thumb:
        kind, value = "thumb", 1.0 if given.thumb == "up" else 0.0
    else:
        kind, value = "preference", 1.0
    driver.run(
        "INSERT INTO feedback (receipt, rival, kind, value, time) VALUES (?, ?, ?, ?, ?)",
        receipt,
        rival,
        kind,
        value,
        timestamp(),
    )


def whole_id(driver: Driver, typed: str) -> str:
    if (typed := typed.strip().lower()) != "last":
        _check(driver, typed, None, needs_answer=False)
        return typed
    for (receipt,) in driver.run(_LAST):
        return str(receipt)
    raise NotFound("The agent has given no answer yet.")


def list_feedback(driver: Driver, receipt: str | None = None) -> list[Feedback]:
    """Oldest first. A preference is listed for both of its answers."""
    if receipt:
        rows = driver.run(f"{_ALL} WHERE receipt = ? OR rival = ? ORDER BY time", receipt, receipt)
    else:
        rows = driver.run(f"{_ALL} ORDER BY time")
    return [Feedback(*row) for row in rows]


def by_session(driver: Driver, preferences: bool) -> Iterator[Feedback]:
    """Each session's together, so that a reader need hold only one at a time."""
    query = f"""
    SELECT f.receipt, nullif(f.rival, ''), f.kind, f.value, f.time FROM feedback f
    JOIN ledger o ON o.receipt = f.receipt AND o.entry = 'opened'
    WHERE f.rival {"!=" if preferences else "="} '' ORDER BY o.session, o.time"""
    return (Feedback(*row) for row in driver.stream(query))


def ratings(driver: Driver, receipts: Collection[str]) -> dict[str, float]:
    query = "SELECT receipt, value FROM feedback WHERE kind != 'preference' AND receipt IN"
    return dict(driver.run_in(query, receipts))


def thumbs(driver: Driver, receipts: Collection[str]) -> dict[str, float]:
    query = "SELECT receipt, value FROM feedback WHERE kind = 'thumb' AND receipt IN"
    return dict(driver.run_in(query, receipts))


def _check(driver: Driver, receipt: str, token: Token | None, needs_answer: bool) -> None:
    if not (rows := driver.run(_CALL, receipt)):
        raise NotFound(f"There is no receipt {receipt[:40]!r}.")
    ((maker, time, status),) = rows
    # A name can be used again once its token is revoked.
    if token and (maker != token.name or time < token.created):
        raise Forbidden(f"Receipt {receipt} was not made with this token.")
    if status == "refused":
        raise UsageError(f"Receipt {receipt} is of a call that was never sent.")
    if needs_answer and status != "ok":
        raise UsageError(f"Receipt {receipt} has no whole answer to compare.")
