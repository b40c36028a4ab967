"""Experiments as the ledger has them, and the replies of shadows and replays."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from byline.core.conversation import Reply
from byline.llm.providers.wire import dumps
from byline.llm.routing.names import Trial
from byline.llm.routing.permits import CallOrigin
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_content

_ENROLLED = "SELECT arm, conversation FROM ledger WHERE copies IS NULL AND {} LIMIT 1"
_OWN = _ENROLLED.format("experiment = ? AND conversation = ?")
# The || keeps the planner on the index of sessions, which narrows it far more.
_PARENTS = _ENROLLED.format("experiment || '' = ? AND session = ? AND coalesce(token, '') = ?")
_CALLS = """
SELECT o.conversation, o.arm, o.copies IS NOT NULL AS is_shadow, o.model,
o.rule IS NOT NULL AS by_rule,
CASE WHEN c.status = 'ok' OR c.status = 'error' AND coalesce(c.error_kind, '') != 'killed'
THEN c.status ELSE 'cut' END AS ending,
count(*), coalesce(sum(c.tool_calls), 0), coalesce(sum(c.invalid_tool_calls), 0),
coalesce(sum(c.duration_ms), 0), coalesce(sum(c.cost), 0), count(*) - count(c.cost),
count(CASE WHEN c.verdict = 'mismatch' THEN 1 END)
FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
WHERE o.experiment = ? GROUP BY o.conversation, o.arm, is_shadow, o.model, by_rule, ending
"""
_ANSWER = (
    "{0}.conversation, {0}.arm, {0}.copies IS NOT NULL, {0}.model, {0}.rule IS NOT NULL, "
    "EXISTS (SELECT 1 FROM ledger c WHERE c.receipt = {0}.receipt AND c.verdict = 'mismatch')"
)
_RATINGS = f"""
SELECT {_ANSWER.format("o")}, f.kind, f.value
FROM feedback f JOIN ledger o ON o.receipt = f.receipt AND o.entry = 'opened'
WHERE o.experiment = ? AND f.rival = ''
"""
_PREFERENCES = f"""
SELECT {_ANSWER.format("w")}, {_ANSWER.format("l")}
FROM feedback f JOIN ledger w ON w.receipt = f.receipt AND w.entry = 'opened'
JOIN ledger l ON l.receipt = f.rival AND l.entry = 'opened'
WHERE w.experiment = ? AND l.experiment = w.experiment
"""


class Place(NamedTuple):
    """One arm in one conversation."""

    conversation: str
    arm: str
    is_shadow: bool


class Calls(NamedTuple):
    """The totals of the calls to one model that ended in the same way."""

    model: str
    by_rule: bool
    ending: Literal["ok", "error", "cut"]  # The last is Byline's or the caller's own doing.
    number: int
    tool_calls: int
    invalid_tool_calls: int
    milliseconds: int
    cost: float
    unpriced: int
    mismatches: int = 0


class Answer(NamedTuple):
    """An answer that has feedback, and who gave it."""

    place: Place
    model: str
    by_rule: bool
    is_mismatch: bool


class Rating(NamedTuple):
    """One thumb or score."""

    answer: Answer
    kind: str
    value: float


def enrolled(
    driver: Driver, origin: CallOrigin, experiment: str, conversation: str
) -> Trial | None:
    """A subagent is part of its parent's conversation."""
    rows = driver.run(_OWN, experiment, conversation)
    if not rows and origin.parent_session:
        rows = driver.run(_PARENTS, experiment, origin.parent_session, origin.token or "")
    return next((Trial(experiment, *row) for row in rows), None)


def experiments(driver: Driver) -> list[str]:
    """Those that have receipts, whether or not they are still running."""
    query = "SELECT DISTINCT experiment FROM ledger WHERE experiment IS NOT NULL"
    return [name for (name,) in driver.run(query)]


def last_policy(driver: Driver, experiment: str) -> str | None:
    query = "SELECT policy FROM ledger WHERE experiment = ? ORDER BY time DESC LIMIT 1"
    return next((policy for (policy,) in driver.run(query, experiment)), None)


def calls(driver: Driver, experiment: str) -> dict[Place, list[Calls]]:
    found: dict[Place, list[Calls]] = {}
    for row in driver.run(_CALLS, experiment):
        found.setdefault(Place(*row[:3]), []).append(Calls(*row[3:]))
    return found


def ratings(driver: Driver, experiment: str) -> list[Rating]:
    return [Rating(_answer(row[:6]), *row[6:]) for row in driver.run(_RATINGS, experiment)]


def preferences(driver: Driver, experiment: str) -> list[tuple[Answer, Answer]]:
    """Each winner with its loser, where both are in the experiment."""
    return [(_answer(row[:6]), _answer(row[6:])) for row in driver.run(_PREFERENCES, experiment)]


def _answer(columns: Sequence[Any]) -> Answer:
    return Answer(Place(*columns[:3]), *columns[3:])


def keep_alternative(driver: Driver, receipt: str, session: str | None, reply: Reply) -> None:
    lock(driver, of_content(session or ""), shared=True)
    driver.run(
        # The session may have been deleted during the call.
        "INSERT INTO alternatives (receipt, reply) SELECT ?, ? FROM sessions WHERE id = ?",
        receipt,
        dumps(reply),
        session,
    )


def alternative(driver: Driver, receipt: str) -> Reply | None:
    rows = driver.run("SELECT reply FROM alternatives WHERE receipt = ?", receipt)
    return msgspec.json.decode(rows[0][0], type=Reply) if rows else None
