"""What every process must know about the lanes: kill switches, cooldowns and last answers."""

import time

from msgspec import Struct

from byline.core.conversation import Failure, timestamp
from byline.core.system.steady_clock import latest_plausible
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.routes import Cooldown
from byline.store.db.driver import Driver
from byline.store.db.guard_file import changing_guards

SWITCHES = "SELECT target, reason FROM switches"
_LAST_ANSWERED = """
SELECT o.model FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
WHERE o.session = ? AND coalesce(o.token, '') = ? AND o.requested = ? AND coalesce(o.rule, 0) = ?
AND c.status = 'ok' AND o.copies IS NULL AND o.time <= ?
ORDER BY o.time DESC LIMIT 1
"""
_COOL = """
INSERT INTO cooldowns (target, until, cause, asked) VALUES (?, ?, ?, ?) ON CONFLICT (target)
DO UPDATE SET until = excluded.until, cause = excluded.cause, asked = excluded.asked
WHERE excluded.asked OR NOT cooldowns.asked
"""
_BEGAN = " at "  # In `cause`, before the time at which the cooldown began.
_LONGEST_UNDATED_SECONDS = 86_400  # For a row of an earlier release. No provider is given longer.


class SwitchChange(Struct, frozen=True):
    """One entry in the log of kill switches."""

    time: str
    action: str
    target: str
    reason: str


def switches(driver: Driver) -> dict[str, str]:
    """The targets that are off, each with its reason."""
    return dict(driver.run(SWITCHES))


def switch(driver: Driver, action: str, target: str, reason: str) -> None:
    """Within a transaction."""
    with changing_guards(driver):
        driver.run("DELETE FROM switches WHERE target = ?", target)
        if action == "kill":
            driver.run("INSERT INTO switches (target, reason) VALUES (?, ?)", target, reason)
        logged = "INSERT INTO switch_log (time, action, target, reason) VALUES (?, ?, ?, ?)"
        driver.run(logged, timestamp(), action, target, reason)


def switch_log(driver: Driver) -> list[SwitchChange]:
    return [
        SwitchChange(*row)
        for row in driver.run("SELECT time, action, target, reason FROM switch_log ORDER BY id")
    ]


def cooling(driver: Driver) -> dict[str, Cooldown]:
    """By lane, or by LANE/ID where only that model is at fault."""
    now = time.time()
    rows = driver.run("SELECT target, until, cause, asked FROM cooldowns")  # So it can be cached.
    return {
        name: Cooldown(until - now, cause.partition(_BEGAN)[0], bool(asked))
        for name, until, cause, asked in rows
        if until > now and not _began_in_the_future(cause, until - now)
    }


def _began_in_the_future(cause: str, seconds_left: float) -> bool:
    if began := cause.partition(_BEGAN)[2]:
        return began > timestamp(latest_plausible())
    return seconds_left > _LONGEST_UNDATED_SECONDS


def start_cooldown(driver: Driver, target: str, failure: Failure, seconds: float) -> None:
    now, asked = time.time(), failure.retry_after is not None
    driver.run("DELETE FROM cooldowns WHERE until <= ?", now)
    if target not in cooling(driver):  # One from a clock that was ahead must not outrank this.
        driver.run("DELETE FROM cooldowns WHERE target = ?", target)
    cause = f"a failure ({failure.kind}){_BEGAN}{timestamp()}"
    driver.run(_COOL, target, now + seconds, cause, asked)


def clear_cooldowns(driver: Driver, lane: str, model: str) -> None:
    # A call that began before the provider asked for a wait says nothing against that wait.
    # The || makes it a scan, which for so few rows takes a third of the time.
    driver.run("DELETE FROM cooldowns WHERE target || '' IN (?, ?) AND NOT asked", lane, model)


def end_cooldowns(driver: Driver, target: str) -> bool:
    """Of a lane and its models, or of one model. Returns whether there were any."""
    lane = target.removeprefix("lane:")
    names = [name for name in cooling(driver) if lane in (name.lower(), name.partition("/")[0])]
    for name in names:
        driver.run("DELETE FROM cooldowns WHERE target = ?", name)
    return bool(names)


def last_answered(
    driver: Driver, origin: CallOrigin, requested: str, rule: int | None
) -> str | None:
    """The model that last answered this session under that name and rule."""
    if origin.session is None:
        return None
    asked = origin.session, origin.token or "", requested, rule or 0
    rows = driver.run(_LAST_ANSWERED, *asked, timestamp(latest_plausible()))
    return next((model for (model,) in rows), None)
