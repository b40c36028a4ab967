"""Holding calls to their budgets. This runs in the transaction that opens the receipt."""

import time

from msgspec import Struct

from byline.core.config.settings import Budget
from byline.core.conversation import Failure, Receipt
from byline.core.system.steady_clock import SKEW_SECONDS
from byline.store.db.driver import Driver

_MINUTE = 60
_SPENT = "SELECT coalesce(sum(cost + guessed), 0) FROM spending WHERE day BETWEEN ? AND ? AND {0}"
# One statement, so that a call which ends meanwhile is counted once: as held, or as spent.
_SPENT_AND_HELD = f"SELECT ({_SPENT}), (SELECT coalesce(sum(amount), 0) FROM holds WHERE {{0}})"


class Reservation(Struct, frozen=True):
    """What a call asks of the budgets that apply to it."""

    budgets: list[tuple[str | None, Budget]]  # Each with its token, or None for all calls.
    most: float | None  # What the call could cost. None if its model has no price.
    is_new: bool  # False for a further attempt at a call that has been counted.
    is_shadow: bool = False  # It must leave room for real calls.


class _Tally(Struct):
    """A budget's use: as a transaction first read it, with what that has admitted since.

    While it has the lock, others can only end calls, and those count as having ended after it.
    """

    money: dict[str, tuple[float, float]] = {}  # Spent and held, by the start of the period.
    calls: int | None = None  # In the last minute.


def limits_money(budgets: list[tuple[str | None, Budget]]) -> bool:
    return any(budget.day is not None or budget.month is not None for _, budget in budgets)


def locks(reservation: Reservation) -> list[str]:
    """One for each budget that the call draws on. Ending a call needs none."""
    return [
        f"budget {token or ''}"
        for token, budget in reservation.budgets
        if (reservation.is_new and budget.per_minute)
        or (reservation.most and limits_money([(token, budget)]))
    ]


def admit(driver: Driver, receipt: Receipt, reservation: Reservation) -> Failure | None:
    """With the reservation's `locks` held."""
    if not reservation.budgets:
        return None
    if refusal := objection(driver, receipt.model, receipt.time, reservation):
        return refusal
    token = receipt.token or ""
    if reservation.most and limits_money(reservation.budgets):
        driver.run(
            "INSERT INTO holds (receipt, token, amount) VALUES (?, ?, ?)",
            receipt.id,
            token,
            reservation.most,
        )
        for tally in _tallies(driver, token):
            tally.money = {
                start: (spent, held + reservation.most)
                for start, (spent, held) in tally.money.items()
            }
    rated = [owner for owner, budget in reservation.budgets if budget.per_minute]
    if reservation.is_new and rated:
        now = time.time()
        whose, owner = _whose(None if None in rated else token)  # Only rows whose lock is held.
        stale = f"DELETE FROM admissions WHERE (time <= ? OR time > ?) AND {whose}"
        driver.run(stale, now - _MINUTE, now + SKEW_SECONDS, *owner)
        driver.run("INSERT INTO admissions (token, time) VALUES (?, ?)", token, now)
        for tally in _tallies(driver, token):
            if tally.calls is not None:
                tally.calls += 1
    return None


def objection(driver: Driver, model: str, now: str, reservation: Reservation) -> Failure | None:
    for token, budget in reservation.budgets:
        whose = f"The budget of token {token}" if token else "The overall budget"
        allowed = budget.per_minute
        if allowed and reservation.is_shadow:
            allowed = max(allowed // 2, 1)
        if reservation.is_new and allowed and (wait := _wait(driver, token, allowed)):
            message = f"{whose} allows {budget.per_minute:,} calls a minute."
            if reservation.is_shadow:
                message += " Shadows get none of the second half."
            return Failure("throttled", message, retry_after=wait)
        for period, limit, start in (
            ("day", budget.day, now[:10]),
            ("month", budget.month, now[:7]),
        ):
            if limit is None or reservation.most == 0:
                continue
            if reservation.most is None:
                return Failure(
                    "budget",
                    f"{whose} cannot count {model}, which has no price. Give it one in "
                    "the page's Catalogue, or in config.toml.",
                )
            spent, held = _spent_and_held(driver, token, start)
            if spent >= limit:
                return Failure("budget", f"{whose}, ${limit:g} a {period}, is spent.")
            headroom = reservation.most if reservation.is_shadow else 0
            if spent + held + headroom >= limit:
                message = f"{whose}, ${limit:g} a {period}, could be spent by the calls under way."
                return Failure("throttled", message, retry_after=5)
    return None


def spent_in_period(driver: Driver, token: str | None, start: str) -> float:
    """In the day or the month that `start` names. Later rows are from a clock that was ahead."""
    return _spent_and_held(driver, token, start)[0]


def _spent_and_held(driver: Driver, token: str | None, start: str) -> tuple[float, float]:
    known = _tally(driver, token).money
    if start not in known:
        whose, owner = _whose(token)
        query = _SPENT_AND_HELD.format(whose)
        ((spent, held),) = driver.run(query, start, f"{start}-31", *owner, *owner)
        known[start] = round(float(spent), 10), held
    return known[start]


def _tally(driver: Driver, token: str | None) -> _Tally:
    return _Tally() if driver.memo is None else driver.memo.setdefault((_Tally, token), _Tally())


def _tallies(driver: Driver, token: str) -> list[_Tally]:
    """Those that a call of this token counts in."""
    return [] if driver.memo is None else [_tally(driver, token), _tally(driver, None)]


def _whose(token: str | None) -> tuple[str, tuple[str, ...]]:
    """A condition on rows, and its values."""
    return ("TRUE", ()) if token is None else ("token = ?", (token,))


def _wait(driver: Driver, token: str | None, per_minute: int) -> float | None:
    whose, owner = _whose(token)
    recent = f"FROM admissions WHERE time > ? AND time <= ? AND {whose}"
    now = time.time()
    start = now - _MINUTE
    values, tally = (start, now + SKEW_SECONDS, *owner), _tally(driver, token)
    if tally.calls is None:
        ((tally.calls,),) = driver.run(f"SELECT count(*) {recent}", *values)
    if tally.calls < per_minute:
        return None
    query = f"SELECT time {recent} ORDER BY time DESC LIMIT 1 OFFSET ?"
    rows = driver.run(query, *values, per_minute - 1)
    return next((at - start for (at,) in rows), None)
