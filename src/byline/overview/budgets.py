"""How much of each budget is spent."""

from typing import NamedTuple

from byline.config import Settings
from byline.conversation import timestamp
from byline.store.budgets import spent_since
from byline.store.driver import Driver


class Allowance(NamedTuple):
    token: str | None  # None for all calls.
    period: str
    spent: float
    limit: float


def allowances(settings: Settings, driver: Driver) -> list[Allowance]:
    now = timestamp()
    return [
        Allowance(token, period, spent_since(driver, token, start), limit)
        for token, budget in [(None, settings.budget), *settings.budgets.items()]
        for period, limit, start in (
            ("today", budget.day, now[:10]),
            ("this month", budget.month, now[:7]),
        )
        if limit is not None
    ]
