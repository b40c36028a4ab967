"""What a route's plan depends on, as it stands in the store. The proxy and `explain` share it."""

from collections.abc import Mapping
from functools import partial

from byline.core.config import Home, Settings
from byline.core.config.keys import obstacle
from byline.core.conversation import Failure, timestamp
from byline.llm.routing import Choice, costs
from byline.llm.routing.permits import CallOrigin, budgets_for
from byline.llm.routing.routes import Conditions
from byline.store.db.driver import Driver
from byline.store.ledger import budgets, experiments, lanes


def conditions(
    driver: Driver,
    home: Home,
    settings: Settings,
    disabled: Mapping[str, str],
    origin: CallOrigin,
    requested: str,
) -> Conditions:
    limits = budgets_for(origin.token, settings)
    is_limited = budgets.limits_money(limits) or any(budget.per_minute for _, budget in limits)
    obstacles: dict[str, str | None] = {}  # By lane, since each takes a look at the disk.

    def in_the_way(choice: Choice) -> Failure | None:
        if choice.lane_name not in obstacles:
            obstacles[choice.lane_name] = obstacle(home, choice.lane_name, choice.lane)
        if problem := obstacles[choice.lane_name]:
            return Failure("unavailable", problem)
        if not is_limited:
            return None
        # Only a forecast: the transaction that opens the receipt has the last word.
        most = costs.maximum(choice, choice.price(), 0, None) if budgets.limits_money(limits) else 0
        reservation = budgets.Reservation(limits, most, is_new=True)
        return budgets.objection(driver, choice.name, timestamp(), reservation)

    return Conditions(
        {**lanes.switches(driver), **disabled},
        lanes.cooling(driver),
        in_the_way,
        partial(lanes.last_answered, driver, origin, requested),
        partial(experiments.enrolled, driver, origin),
    )
