"""An experiment's report, from the ledger."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean

from byline.core import catalog
from byline.core.config import LOCAL_DEFAULT, Settings
from byline.core.config.settings import Experiment
from byline.core.errors import NotFound, UsageError, did_you_mean
from byline.core.text import plural
from byline.evals.experiments import advice
from byline.evals.experiments.figures import METRICS, Arm, ExperimentReport, conclude, sum_up
from byline.evals.experiments.forecast import Forecast, Sample, forecast
from byline.evals.experiments.ratings import on_one_scale
from byline.evals.experiments.tallies import ArmTally, tally
from byline.llm.routing import resolve
from byline.store.db.driver import Driver
from byline.store.ledger import experiments, policies
from byline.store.ledger.experiments import Answer, Place, Rating

ArmKey = tuple[str, bool]  # Its name, and whether it is a shadow.


def names(driver: Driver, settings: Settings) -> list[str]:
    """Those that are running, and then those that have ended."""
    return list(dict.fromkeys([*settings.experiments, *experiments.experiments(driver)]))


def report(driver: Driver, settings: Settings, name: str) -> ExperimentReport:
    if (name := name.lower()) not in (known := names(driver, settings)):
        raise NotFound(f"There is no experiment {name[:64]!r}.{did_you_mean(name, known)}")
    routes = settings.routes
    if not (is_running := name in settings.experiments):
        settings = policies.find(driver, experiments.last_policy(driver, name)) or settings

    calls, order = experiments.calls(driver, name), list[ArmKey]()
    if experiment := settings.experiments.get(name):
        order += [(arm, False) for arm in experiment.arms or [experiment.route]]
        order += [(arm, True) for arm in experiment.shadows]
    tallies: dict[ArmKey, list[ArmTally]] = {key: [] for key in (*order, *map(_key, calls))}
    control, is_own = next(iter(tallies)), {it: _own(it, settings) for it, _ in tallies}

    def is_credited(answer: Answer) -> bool:
        is_arms = answer.by_rule or is_own[answer.place.arm](answer.model)
        return is_arms and not answer.is_mismatch

    # A call that is still under way has no tally.
    rated = [it for it in experiments.ratings(driver, name) if it.answer.place in calls]
    pairs = [
        it for it in experiments.preferences(driver, name) if all(a.place in calls for a in it)
    ]
    own_ratings = [it for it in rated if is_credited(it.answer)]
    own_pairs = [pair for pair in pairs if all(map(is_credited, pair))]
    counted, warnings = on_one_scale(own_ratings)
    if left_out := len(rated) + len(pairs) - len(own_ratings) - len(own_pairs):
        warnings.append(
            f"{plural(left_out, 'rating')} did not count, since a fallback gave the answer or its "
            "fingerprints were another model's."
        )
    ratings, wins = _means(counted), _wins(own_pairs, control)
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
    running = experiment if is_running else None
    needed = _needed(running, arms, tallies) if running and not winner else None
    if running:
        step = advice.next_step(arms, winner, running.route, needed)
    else:
        step = advice.after_the_end(winner, routes)
    return ExperimentReport(
        name,
        is_running,
        control[0],
        winner,
        conclusion,
        arms,
        next_step=step,
        ratings_needed=needed.more if needed else None,
        cost_comparison=advice.cost_comparison(arms, winner),
        warnings=warnings,
    )


def _needed(
    experiment: Experiment, arms: list[Arm], tallies: dict[ArmKey, list[ArmTally]]
) -> Forecast | None:
    """Until the first of the open comparisons is settled."""
    weights = experiment.arms or {experiment.route: 1}

    def sample(arm: Arm, metric: str) -> Sample:
        share = weights.get(arm.arm, 0) / sum(weights.values())
        values = [it.values[metric] for it in tallies[arm.arm, arm.shadow] if metric in it.values]
        return Sample(values, experiment.shadow_share if arm.shadow else share)

    control, *rivals = arms
    found = []
    for arm in rivals:
        rated, compared = arm.metrics["feedback"], arm.metrics["preference"]
        if control.problem or arm.problem or "worse" in (rated.finding, compared.finding):
            continue
        by_preference = arm.shadow and compared.conversations >= rated.conversations
        metric = "preference" if by_preference else "feedback"
        against = None if by_preference else sample(control, metric)
        alpha = METRICS[metric].alpha / len(rivals)
        found.append(forecast(sample(arm, metric), against, alpha, arm.metrics[metric].difference))
    return min(filter(None, found), key=lambda it: (not it.more, it.more), default=None)


def _key(place: Place) -> ArmKey:
    return place.arm, bool(place.is_shadow)


def _means(ratings: list[Rating]) -> dict[Place, float]:
    values = defaultdict(list)
    for it in ratings:
        values[it.answer.place].append(it.value)
    return {place: fmean(each) for place, each in values.items()}


def _wins(pairs: list[tuple[Answer, Answer]], control: ArmKey) -> dict[Place, list[bool]]:
    wins = defaultdict(list)
    for winner, loser in ((better.place, worse.place) for better, worse in pairs):
        if (_key(winner) == control) != (_key(loser) == control):
            has_won = _key(loser) == control
            wins[winner if has_won else loser].append(has_won)
    return wins


def _own(arm: str, settings: Settings) -> Callable[[str], bool]:
    if arm in settings.routes:  # The control of an experiment that has only shadows.
        return lambda _: True
    try:
        name = resolve(arm, settings).name
    except UsageError:  # Its lane is gone.
        name = settings.aliases.get(arm.lower(), arm)
    own = {name}
    if name == LOCAL_DEFAULT:
        own |= {f"local/{it}" for it in catalog.default_local_ids()}
    return lambda model: model in own
