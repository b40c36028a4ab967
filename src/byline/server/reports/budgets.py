"""How much of each budget is spent."""

from typing import NamedTuple

from byline.core.config import Settings
from byline.core.conversation import timestamp
from byline.store.db.driver import Driver
from byline.store.ledger.budgets import spent_in_period


class Allowance(NamedTuple):
    """One budget, and how much of it is spent."""

    token: str | None  # None for all calls.
    period: str
    spent: float
    limit: float


def allowances(settings: Settings, driver: Driver) -> list[Allowance]:
    now = timestamp()
    return [
        Allowance(token, period, spent_in_period(driver, token, start), limit)
        for token, budget in [(None, settings.budget), *settings.budgets.items()]
        for period, limit, start in (
            ("today", budget.day, now[:10]),
            ("this month", budget.month, now[:7]),
        )
        if limit is not None
    ]
