"""An experiment's report, from the ledger."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from byline.core import catalog
from byline.core.config import LOCAL_DEFAULT, Settings
from byline.core.errors import NotFound, UsageError, did_you_mean
from byline.evals.experiments.figures import ExperimentReport, conclude, sum_up
from byline.evals.experiments.tallies import ArmTally, tally
from byline.llm.routing import resolve
from byline.store.db.driver import Driver
from byline.store.ledger import experiments, policies
from byline.store.ledger.experiments import Place

ArmKey = tuple[str, bool]  # Its name, and whether it is a shadow.


def names(driver: Driver, settings: Settings) -> list[str]:
    """Those that are running, and then those that have ended."""
    return list(dict.fromkeys([*settings.experiments, *experiments.experiments(driver)]))


def report(driver: Driver, settings: Settings, name: str) -> ExperimentReport:
    if (name := name.lower()) not in (known := names(driver, settings)):
        raise NotFound(f"There is no experiment {name[:64]!r}.{did_you_mean(name, known)}")
    if is_running := name in settings.experiments:
        resolve(settings.experiments[name].route, settings)  # The proxy would reject a wrong name.
    else:
        settings = policies.find(driver, experiments.last_policy(driver, name)) or settings

    calls, order = experiments.calls(driver, name), list[ArmKey]()
    if experiment := settings.experiments.get(name):
        order += [(arm, False) for arm in experiment.arms or [experiment.route]]
        order += [(arm, True) for arm in experiment.shadows]
    tallies: dict[ArmKey, list[ArmTally]] = {key: [] for key in (*order, *map(_key, calls))}
    control, ratings = next(iter(tallies)), experiments.ratings(driver, name)
    wins, is_own = _wins(driver, name, control), {it: _own(it, settings) for it, _ in tallies}
    for place, made in calls.items():
        found = tally(place, made, is_own[place.arm], ratings.get(place), wins[place])
        tallies[_key(place)].append(found)

    arms = [
        sum_up(*key, own, None if key == control else tallies[control], len(tallies) - 1)
        for key, own in tallies.items()
    ]
    winner, conclusion = conclude(arms)
    if (
        is_running
        and experiment
        and not arms[0].conversations
        and experiment.arms.get(control[0]) == 0
    ):
        conclusion += " The control has a weight of 0, so it will get none."
    return ExperimentReport(name, is_running, control[0], winner, conclusion, arms)


def _key(place: Place) -> ArmKey:
    return place.arm, bool(place.is_shadow)


def _wins(driver: Driver, name: str, control: ArmKey) -> dict[Place, list[bool]]:
    wins = defaultdict(list)
    for winner, loser in experiments.preferences(driver, name):
        if (_key(winner) == control) != (_key(loser) == control):
            has_won = _key(loser) == control
            wins[winner if has_won else loser].append(has_won)
    return wins


def _own(arm: str, settings: Settings) -> Callable[[str], bool]:
    with suppress(UsageError):  # Its lane may be gone.
        choice = resolve(arm, settings)
        own = {choice.name}
        if choice.name == LOCAL_DEFAULT:
            own |= {f"local/{it}" for it in catalog.default_local_ids()}
        if not choice.route:
            return lambda model: model in own
    return lambda _: True
