"""How much of each budget is spent."""

from contextlib import suppress
from typing import NamedTuple

from byline.core.config import Settings
from byline.core.conversation import timestamp
from byline.core.errors import UsageError
from byline.llm.routing.names import models_of, resolve
from byline.store.db.driver import Driver
from byline.store.ledger.budgets import limits_money, spent_in_period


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


def blocked_for_want_of_a_price(settings: Settings) -> list[tuple[str | None, str]]:
    """Each budget's token, with a model of the default that it would refuse as uncountable."""
    unpriced = []
    with suppress(UsageError):  # A default that cannot be resolved is reported elsewhere.
        used = models_of(resolve(settings.default, settings), settings) if settings.default else []
        unpriced = [it.name for it in used if not it.lane.first_party and not it.price()]
    budgets = [(None, settings.budget), *settings.budgets.items()]
    return [
        (it[0], name) for it in budgets if limits_money([it]) for name in dict.fromkeys(unpriced)
    ]
