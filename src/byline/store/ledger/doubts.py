"""Whether there may be anything to warn of. Every turn asks, so this loads nothing that weighs."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from byline.store.db.driver import Driver

MAKER = "maker:"  # These keys raise no alert. They outlast the evidence, for `byline seen`.
_ALERT = "SELECT 1 FROM lane_alerts WHERE model = ? AND key NOT LIKE ? LIMIT 1"
_PROBE = "SELECT result FROM probes WHERE model = ? AND outcome != 'failed' ORDER BY time DESC"
_COUNTED = "SELECT 1 FROM ledger o JOIN measurements m ON m.receipt = o.receipt WHERE o.session = ?"


class Doubts(NamedTuple):
    """Which of some models are worth judging afresh."""

    on_lanes: list[str]  # A review or the latest probe has warned of them.
    in_session: list[str]  # All of them, if the session has token counts.


def doubts_about(driver: Driver, session: str, models: Iterable[str]) -> Doubts:
    distinct = sorted(set(models))
    is_counted = distinct and driver.run(f"{_COUNTED} LIMIT 1", session)
    return Doubts(
        [it for it in distinct if _is_warned_of(driver, it)], distinct if is_counted else []
    )


def _is_warned_of(driver: Driver, model: str) -> bool:
    if driver.run(_ALERT, model, f"{MAKER}%"):
        return True
    return any(json.loads(it).get("finding") for (it,) in driver.run(f"{_PROBE} LIMIT 1", model))
