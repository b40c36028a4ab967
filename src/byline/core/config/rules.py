"""What settings must satisfy beyond their types, and their normal form."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from msgspec.structs import replace

from byline.core import catalog
from byline.core.config import store
from byline.core.config.calendars import checked_calendar
from byline.core.config.channels import checked_channel
from byline.core.config.devices import checked_devices
from byline.core.config.headers import checked_headers
from byline.core.config.mail import checked_mail
from byline.core.config.settings import (
    LOCAL_DEFAULT,
    Experiment,
    Lane,
    Members,
    ModelSettings,
    NetworkSettings,
    PrivacySettings,
    Route,
    SandboxSettings,
    Settings,
)
from byline.core.config.shape import Key, WrongSetting
from byline.core.config.shopping import checked_shopping
from byline.core.config.temporal import checked_temporal
from byline.core.config.voice import checked_voice
from byline.core.errors import did_you_mean
from byline.core.system.files import expand
from byline.core.text import NAME_RULE, is_valid_name

T = TypeVar("T")
M = TypeVar("M", bound=Members)

# A long run of letters and digits that is not all capitals is a pasted key, not a name.
_VARIABLE = re.compile(
    r"(?!.*[a-z0-9]{20}|(?=.*[a-z])(?=.*\d).*[A-Za-z0-9]{16})[A-Za-z_]\w*", re.ASCII
)
_LOCAL_ONLY = ("tools", "path", "repo", "file", "quantize")


def checked(settings: Settings, folder: Path) -> Settings:
    """`settings` with lanes and aliases in lower case, and paths taken from `folder`."""
    lanes = _each("lanes", settings.lanes, lambda key, lane: _lane(key, lane, folder))
    known = replace(settings, lanes=lanes).all_lanes
    aliases = _each("aliases", settings.aliases, lambda k, name: _alias(k, name, folder))
    if traces := settings.proxy.traces:
        _address(("proxy", "traces"), traces)
    if settings.database:
        store.checked_server(settings.database)
    sandbox = settings.sandbox
    routes = _each("routes", settings.routes, lambda k, route: _route(k, route, aliases, folder))
    return replace(
        settings,
        database=None,  # It may hold a password, and settings are kept in the store.
        privacy=_privacy(settings.privacy, folder),
        network=_network(settings.network),
        voice=checked_voice(settings.voice),
        devices=checked_devices(settings.devices, folder),
        temporal=settings.temporal and checked_temporal(settings.temporal, folder),
        sandbox=SandboxSettings(_paths(sandbox.mounts, folder), _paths(sandbox.path, folder)),
        shopping=checked_shopping(settings.shopping),
        skills=_paths(settings.skills, folder),
        calendars=_each("calendars", settings.calendars, checked_calendar),
        channels=_each("channels", settings.channels, lambda k, it: checked_channel(k, it, folder)),
        lanes=lanes,
        mail=_each("mail", settings.mail, lambda k, it: checked_mail(k, it, folder)),
        models=_each("models", settings.models, lambda k, m: _model(k, m, known, folder)),
        aliases=aliases,
        routes=routes,
        experiments=_each(
            "experiments", settings.experiments, lambda k, it: _experiment(k, it, routes, settings)
        ),
        budgets=_each("budgets", settings.budgets, lambda _, budget: budget),
        default=settings.default and _with_full_path(settings.default, folder),
    )


def _each(table: str, items: dict[str, T], check: Callable[[Key, T], T]) -> dict[str, T]:
    done: dict[str, T] = {}
    for written, item in items.items():
        lane, slash, model_id = written.partition("/")
        name = lane.lower() + slash + model_id
        if name.lower() in map(str.lower, done):
            raise WrongSetting((table, written), "is there twice. Remove one.")
        done[name] = check((table, written), item)
    return done


def _lane(key: Key, lane: Lane, folder: Path) -> Lane:
    name = key[-1].lower()
    kind = lane.kind.lower() or name
    kinds = [kind for kind in catalog.kinds() if kind != "local"]
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise WrongSetting(key, "needs a name of letters, digits, - and _.")
    if "local" in (name, kind):
        raise WrongSetting(
            key,
            'cannot be "local", which is the embedded model. '
            'Give a server of your own another name and kind = "chat".',
        )
    if kind not in kinds:
        raise WrongSetting(
            (*key, "kind"), f"must be one of: {', '.join(kinds)}.{did_you_mean(kind, kinds)}"
        )
    if not (lane.base_url or catalog.kinds()[kind].base_url):
        raise WrongSetting((*key, "base_url"), f"is missing, and a lane of kind {kind} needs one.")
    if lane.key_env and not _VARIABLE.fullmatch(lane.key_env):
        raise WrongSetting(
            (*key, "key_env"),
            'must be the name of an environment variable, such as "WORK_KEY", with no $. '
            f"To store the key itself, run `byline keys set {name}`.",
        )
    if (lane.login or lane.token_url) and catalog.kinds()[kind].auth != "login":
        setting = "login" if lane.login else "token_url"
        raise WrongSetting((*key, setting), 'is only for a lane of kind "codex". Remove it.')
    return replace(
        lane,
        kind=kind,
        headers=checked_headers(key, lane.headers, catalog.kinds()[kind].key_header),
        base_url=lane.base_url and _address((*key, "base_url"), lane.base_url),
        token_url=lane.token_url and _address((*key, "token_url"), lane.token_url),
        login=lane.login and str(folder / expand(lane.login)),
    )


def _address(key: Key, url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url):
        raise WrongSetting(key, 'must be an address such as "https://example.com/v1".')
    if parts.username or parts.password or parts.query or parts.fragment:
        raise WrongSetting(key, "cannot hold a password or a ?query. Use `byline keys set LANE`.")
    return parts.geturl()


def _model(key: Key, model: ModelSettings, lanes: dict[str, Lane], folder: Path) -> ModelSettings:
    lane, _, model_id = key[-1].partition("/")
    lane = lane.lower()
    if not model_id:
        raise WrongSetting(key, 'must be named LANE/ID, as in [models."work/special"].')
    if lane not in lanes:
        advice = did_you_mean(lane, lanes) or f" Add [lanes.{lane}]."
        raise WrongSetting(key, f"is on a lane that does not exist.{advice}")
    like = model.like and model.like.rpartition("/")[2]
    if like and not catalog.find(like):
        advice = did_you_mean(like, catalog.entries()) or " See `byline models --all`."
        raise WrongSetting((*key, "like"), f"must be a model in the catalogue.{advice}")
    if lane == "local":
        _check_local(key, model, like or model_id)
    elif misplaced := [name for name in _LOCAL_ONLY if getattr(model, name)]:
        raise WrongSetting((*key, misplaced[0]), "is only for models on the local lane. Remove it.")
    return replace(model, like=like, path=model.path and str(folder / expand(model.path)))


def _check_local(key: Key, model: ModelSettings, based_on: str) -> None:
    if key[-1].lower() == LOCAL_DEFAULT:
        raise WrongSetting(key, "is reserved. Choose another name, then `byline use` it.")
    found = catalog.find(based_on)
    if (model.path and model.repo) or not (
        model.path or model.repo or (found and found[1].weights)
    ):
        raise WrongSetting(key, 'needs either path = "FILE.gguf" or repo = "OWNER/NAME".')


def _alias(key: Key, name: str, folder: Path) -> str:
    if "/" in key[-1]:
        raise WrongSetting(
            key, "cannot have a / in its name, which would make it look like a model."
        )
    return _with_full_path(name, folder)


def _route(key: Key, route: Route, aliases: dict[str, str], folder: Path) -> Route:
    if "/" in key[-1] or key[-1].lower() in (*aliases, "default"):
        raise WrongSetting(key, 'needs a name that is not "default" or an alias, and has no /.')
    rules = []
    for number, rule in enumerate(route.rules, 1):
        place = (*key, "rules", str(number))
        if not (rule.token or rule.purpose or rule.needs or rule.above_tokens):
            raise WrongSetting(place, "needs one of token, purpose, needs and above_tokens.")
        rules.append(
            replace(_members(place, rule, folder), token=(rule.token or "").lower() or None)
        )
    return replace(_members(key, route, folder), rules=tuple(rules))


def _members(key: Key, holder: M, folder: Path) -> M:
    """A model that has only a weight joins the list at its end."""
    weights = {_with_full_path(name, folder): weight for name, weight in holder.weights.items()}
    models = dict.fromkeys([*(_with_full_path(name, folder) for name in holder.models), *weights])
    if not models:
        raise WrongSetting((*key, "models"), 'must list at least one, as in ["LANE/ID"].')
    return replace(holder, models=tuple(models), weights=weights)


def _experiment(
    key: Key, experiment: Experiment, routes: dict[str, Route], settings: Settings
) -> Experiment:
    route, arms = experiment.route.lower(), experiment.arms
    if not is_valid_name(key[-1].lower()):
        raise WrongSetting(key, f"needs a name of {NAME_RULE}.")
    if route not in routes:
        advice = did_you_mean(route, routes) or " Add it under [routes]."
        raise WrongSetting((*key, "route"), f"must be the name of a route.{advice}")
    on_route = [name for name, it in settings.experiments.items() if it.route.lower() == route]
    if key[-1] != on_route[0]:
        raise WrongSetting((*key, "route"), "has another experiment. A route can have only one.")
    if len(arms) < 2 and not experiment.shadows:
        raise WrongSetting(
            (*key, "arms"), 'needs two to compare, as in { "LANE/A" = 90, "LANE/B" = 10 }.'
        )
    if arms and not any(arms.values()):
        raise WrongSetting((*key, "arms"), "has no weight above 0, so none could be drawn.")
    for setting, names in (("arms", [*arms]), ("shadows", experiment.shadows)):
        if len({name.strip().lower() for name in names}) < len(names):
            raise WrongSetting((*key, setting), "has a model twice. Give it an alias to do that.")
        if any(name.lower().endswith(".gguf") for name in names):  # Receipts hold no paths.
            raise WrongSetting((*key, setting), "cannot name a file. See `byline register`.")
    return replace(experiment, route=route)


def _privacy(privacy: PrivacySettings, folder: Path) -> PrivacySettings:
    # A pattern that quietly matched nothing would leave its files open to every model.
    paths = tuple(path.replace("\\", "/") for path in privacy.paths)
    for number, path in enumerate(paths, 1):
        if path.startswith("!") or re.search(r"\{.*,.*\}|\0", path) or ".." in path.split("/"):
            raise WrongSetting(
                ("privacy", "paths", str(number)),
                "cannot use !, {a,b} or `..`. List each path by itself, with * and ** if need be.",
            )
    model = privacy.model and _with_full_path(privacy.model, folder)
    return replace(privacy, paths=paths, model=model)


def _network(network: NetworkSettings) -> NetworkSettings:
    allow = []
    for number, entry in enumerate(network.allow, 1):
        from byline.core.hosts import check_entry

        try:
            allow.append(check_entry(entry))
        except ValueError as error:
            raise WrongSetting(("network", "allow", str(number)), f"is wrong: {error}") from None
    search = network.search and _address(("network", "search"), network.search)
    return replace(network, allow=tuple(allow), search=search)


def _paths(paths: tuple[str, ...], folder: Path) -> tuple[str, ...]:
    return tuple(str(folder / expand(path)) for path in paths)


def _with_full_path(name: str, folder: Path) -> str:
    is_file = name.lower().endswith(".gguf") and not name.lower().startswith("local/")
    return str(folder / expand(name)) if is_file else name
