"""Routes: their models, fallbacks and weights."""

import os
import re

from aiohttp import web

from byline.core.config import DISABLE, Settings
from byline.core.config.keys import obstacle
from byline.core.config.load import change_settings
from byline.core.config.settings import Route
from byline.core.errors import NotFound, UsageError, did_you_mean
from byline.core.text import NAME_RULE, is_valid_name
from byline.interfaces.web.forms import changed_fields, confirm, figure, seen_values
from byline.interfaces.web.limits import confirm_unpriced
from byline.interfaces.web.model_checks import check_model, confirm_removal
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    settings_of,
    writes,
)
from byline.interfaces.web.picker import picker_for
from byline.llm.routing import resolve
from byline.llm.routing.names import member
from byline.llm.routing.routes import in_words
from byline.llm.routing.switches import covering, disabled_by
from byline.store.ledger import lanes

routes = web.RouteTableDef()

_SPARE_ROWS = 8

Weighted = dict[str, float | None]  # Models in their order. A fallback has no weight.


@routes.get("/control/routes")
@reads
def routes_page(request: web.Request) -> web.Response:
    services = request.app[MANAGER].services
    settings = settings_of(request)
    off = {*database_of(request).query(lanes.switches)}
    off.update(disabled_by(os.environ.get(DISABLE, ""), settings))

    def trouble(route: str, model: str) -> str | None:
        try:
            choice = member(model, route, settings)
        except UsageError as error:
            return str(error)
        if off & covering(choice):
            return "Switched off"
        return obstacle(services.home, choice.lane_name, choice.lane) and "No key"

    offered = [name for group in picker_for(request).groups for name in group.names]
    return page(
        request,
        "routes.html",
        settings=settings,
        trouble=trouble,
        in_words=in_words,
        fields=_fields,
        figure=figure,
        spare_rows=_SPARE_ROWS,
        offered=[it for it in offered if it not in settings.routes],
    )


def _fields(route: Route) -> dict[str, str]:
    models = _as_text({it: route.weights.get(it) for it in route.models})
    return {"models": models, "description": route.description or ""}


def _as_text(models: Weighted) -> str:
    lines = (it if w is None else f"{it} (weight {figure(w)})" for it, w in models.items())
    return "\n".join(lines)


def _typed_models(request: web.Request, route: Route) -> Weighted:
    """From the numbered rows, or from `models`, which lists names and leaves their weights."""
    (listed,) = form(request, "models")
    models: Weighted = {it: route.weights.get(it) for it in _names(listed)}
    drawn = (seen_values(request) or {}).get("models", "").splitlines()
    for row in range(len(drawn) + _SPARE_ROWS):
        typed, weight = map(str.strip, form(request, f"model{row}", f"weight{row}"))
        if weight and not re.fullmatch(r"([0-9]{1,9}(\.[0-9]*)?|\.[0-9]+) ?%?", weight):
            raise UsageError(f"{weight[:40]!r} is no weight. Write a number, such as 80.")
        for name in _names(typed):
            if name in models:
                raise UsageError(f"{name} is listed twice.")
            models[name] = float(weight.rstrip(" %")) if weight else None
    if not models:
        raise UsageError("A route needs at least one model.")
    return models


def _names(typed: str) -> list[str]:
    return [it.strip() for it in re.split(r"[,;\n]", typed) if it.strip()]


@routes.post("/control/routes")
@writes
def save_route(request: web.Request) -> web.Response:
    name, action = (it.strip().lower() for it in form(request, "name", "action"))
    settings = settings_of(request)
    if action == "remove":
        _remove(request, name)
    elif action == "add" and name in settings.routes:
        raise UsageError(f"There is a route {name} already. Edit it, or choose another name.")
    elif name not in settings.routes and not is_valid_name(name):
        raise UsageError(f"A route needs a name, of {NAME_RULE}.")
    else:
        _save(request, name)
    return go_to("/control/routes")


def _save(request: web.Request, name: str) -> None:
    route, key = settings_of(request).routes.get(name, Route()), ("routes", name)
    models = _typed_models(request, route)
    changed = changed_fields(request, _fields(route), {"models": _as_text(models)})
    changes: dict[tuple[str, ...], object] = {}
    if "models" in changed or not route.models:
        for model in models:
            if model not in route.models:
                check_model(request, model)
        _confirm_still_called(request, name, [it for it in route.models if it not in models])
        weights = {it: int(w) if w == int(w) else w for it, w in models.items() if w is not None}
        changes = {(*key, "models"): [*models], (*key, "weights"): weights or None}
    if "description" in changed:
        changes[*key, "description"] = changed["description"] or None

    def check(new: Settings) -> None:
        resolve(name, new)
        confirm_unpriced(request, new)

    change_settings(request.app[MANAGER].services.home.config, changes, check)


def _confirm_still_called(request: web.Request, name: str, dropped: list[str]) -> None:
    settings = settings_of(request)
    rules = settings.routes[name].rules if dropped else ()
    holders = {f"its rule for {in_words(it)}": it.models for it in rules}
    if running := settings.experiment_on(name):
        holders[f"the experiment {running[0]}"] = (*running[1].arms, *running[1].shadows)
    lines = [
        f"{it} stays in {who}." for who, held in holders.items() for it in dropped if it in held
    ]
    if lines:
        confirm(request, "It will still get some calls", "\n".join(lines), "Save")


def _remove(request: web.Request, name: str) -> None:
    settings = settings_of(request)
    if name not in settings.routes:
        raise NotFound(f"There is no route {name!r}.{did_you_mean(name, settings.routes)}")
    if name in ((settings.default or "").lower(), (settings.privacy.model or "").lower()):
        raise UsageError(f"{name} is a default. Choose another first.")
    if running := settings.experiment_on(name):
        raise UsageError(f"The experiment {running[0]} runs on {name}. Remove that first.")
    effect = f"Calls that ask for {name} will fail."
    confirm_removal(request, f"Remove the route {name}?", effect, lambda it: it == name)
    change_settings(request.app[MANAGER].services.home.config, {("routes", name): None})
