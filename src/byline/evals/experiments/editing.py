"""Starting, changing and ending experiments in config.toml, for the page and the terminal."""

import re
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path

from byline.core.config import Settings, load_settings
from byline.core.config.load import change_settings
from byline.core.config.settings import Experiment
from byline.core.errors import NotFound, UsageError, did_you_mean
from byline.core.text import NAME_RULE, is_valid_name
from byline.llm.routing import resolve

_HEAVIEST = 10**9


def design(
    route: str, arms: Sequence[tuple[str, str]], shadows: Sequence[str], percent: str = ""
) -> Experiment:
    """From what was typed: each arm with its weight, and the shadows' share in percent."""
    if len(arms) < 2 and not shadows:
        raise UsageError("Name two models to compare, or a shadow.")
    for names in ([name for name, _ in arms], shadows):
        if len({it.lower() for it in names}) < len(names):
            raise UsageError("A model is named twice. Each needs to be a different one.")
        if wrong := next((it for it in names if re.search(r"[\s,]", it)), None):
            raise UsageError(f"{wrong[:80]!r} is not one model. Name each by itself.")
    weights = {name: _number(it or "1", f"The weight of {name}", _HEAVIEST) for name, it in arms}
    if weights and not any(weights.values()):
        raise UsageError("At least one model needs a weight above 0.")
    if not (share := _number(percent or "100", "The shadows' share", 100) / 100):
        raise UsageError("The shadows' share must be above 0.")
    return Experiment(route.lower(), weights, tuple(shadows), share if shadows else 1)


def start(
    config: Path, name: str, wanted: Experiment, used: Collection[str], as_default: bool = False
) -> str:
    """Returns its name. With no route, it gets a new one of that name. `used` have receipts."""
    settings, name = load_settings(config), name.strip().lower()
    if not is_valid_name(name):
        raise UsageError(f"An experiment needs a name of {NAME_RULE}.")
    if name in settings.experiments or name in used:
        raise UsageError(f"There has been an experiment {name} already. Choose another name.")
    route, changes = wanted.route or name, dict[tuple[str, ...], object]()
    if not wanted.route:
        if name in (*settings.routes, *settings.aliases, "default"):
            raise UsageError(f"A new route cannot be called {name}. Choose another name.")
        if not wanted.arms:
            raise UsageError("A new route needs a model that answers. Name the control.")
        changes["routes", route, "models"] = [next(iter(wanted.arms))]
    elif route not in settings.routes:
        raise UsageError(f"There is no route {route[:64]!r}.{did_you_mean(route, settings.routes)}")
    elif running := settings.experiment_on(route):
        raise UsageError(f"The route {route} has the experiment {running[0]}. End that first.")
    if as_default:
        changes["default",] = route
    _save(config, settings, changes | _table(name, route, wanted), route, wanted)
    return name


def change(config: Path, name: str, wanted: Experiment, used: Collection[str]) -> str:
    """Returns its name, which is new if it has calls: one report must not mix two designs."""
    settings = load_settings(config)
    before = _running(settings, name)
    if _design_of(before) == _design_of(wanted):
        return name
    changes, new_name = dict[tuple[str, ...], object](), name
    if name in used:
        stem = re.sub(r"-\d+$", "", name)[:58]
        names = (f"{stem}-{number}" for number in count(2))
        new_name = next(it for it in names if it not in used and it not in settings.experiments)
        changes["experiments", name] = None
    _save(config, settings, changes | _table(new_name, before.route, wanted), before.route, wanted)
    return new_name


def end(config: Path, name: str, use: str | None = None) -> str:
    """Returns its route. The arm `use` goes first there, and the others stay as fallbacks."""
    settings = load_settings(config)
    experiment = _running(settings, name)
    route = experiment.route
    changes: dict[tuple[str, ...], object] = {("experiments", name): None}
    if use and use != route:
        if use not in (*experiment.arms, *experiment.shadows):
            raise UsageError(f"{use[:80]} is not an arm of {name}.")
        others = [it for it in settings.routes[route].models if it != use]
        changes["routes", route, "models"] = [use, *others]
        changes["routes", route, "weights"] = None  # They would draw another ahead of it.
    change_settings(config, changes)
    return route


def _running(settings: Settings, name: str) -> Experiment:
    if name not in settings.experiments:
        advice = did_you_mean(name, settings.experiments)
        raise NotFound(f"No experiment {name[:64]!r} is running.{advice}")
    return settings.experiments[name]


def _design_of(experiment: Experiment) -> tuple[object, ...]:
    return [*experiment.arms.items()], experiment.shadows, round(experiment.shadow_share, 6)


def _table(name: str, route: str, wanted: Experiment) -> dict[tuple[str, ...], object]:
    fields = {
        "route": route,
        "shadows": list(wanted.shadows) or None,
        "shadow_share": wanted.shadow_share if wanted.shadow_share < 1 else None,
        "arms": wanted.arms or None,
    }
    return {("experiments", name, key): value for key, value in fields.items()}


def _save(
    config: Path,
    settings: Settings,
    changes: dict[tuple[str, ...], object],
    route: str,
    wanted: Experiment,
) -> None:
    for model in (*wanted.arms, *wanted.shadows):  # Here, so that the error names no file.
        if resolve(model, settings).route:
            raise UsageError(f"{model} is a route. An experiment compares models.")
    change_settings(config, changes, lambda new: resolve(route, new))


def _number(typed: str, what: str, most: int) -> float:
    try:
        number = float(typed)
    except ValueError:
        number = -1
    if not 0 <= number <= most:
        raise UsageError(f"{what} must be a number from 0 to {most:,}.")
    return int(number) if number == int(number) else number
