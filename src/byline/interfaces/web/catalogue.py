"""Models: the catalogue, one lane's own, their prices, and the default."""

import re

from aiohttp import web

from byline.core.config import ModelSettings
from byline.core.config.listings import saved_listing
from byline.core.config.load import change_settings
from byline.core.errors import BylineError, NotFound, UsageError, describe
from byline.interfaces.web.forms import changed_fields, dollars, figure
from byline.interfaces.web.lane_settings import key_places, lane_form, lane_named
from byline.interfaces.web.limits import confirm_unpriced
from byline.interfaces.web.model_checks import check_model, confirm_removal
from byline.interfaces.web.pages import (
    MANAGER,
    async_page,
    database_of,
    form,
    go_to,
    link,
    page,
    reads,
    settings_of,
    writes,
)
from byline.llm.routing import known_models, resolve
from byline.server.reports.models import model_rows
from byline.store.ledger.mismatches import mismatches_by_model
from byline.store.ledger.spending import calls_by_model

routes = web.RouteTableDef()


@routes.get("/control/models")
@reads
def models_page(request: web.Request) -> web.Response:
    home, settings = request.app[MANAGER].services.home, settings_of(request)
    rows = list(model_rows(home, settings, calls_by_model(database_of(request))))
    return page(
        request,
        "models.html",
        rows=rows,
        mismatches=database_of(request).query(mismatches_by_model),
        route_is_default=settings.default in settings.routes,
        lanes=[it for it in {**settings.lanes, **settings.all_lanes} if it != "local"],
    )


@routes.get("/control/lanes/{name}")
async def lane_page(request: web.Request) -> web.Response:
    """With `ask`, the lane is first asked for its models, which also tries its address and key."""
    services, settings = request.app[MANAGER].services, settings_of(request)
    lane, problem = lane_named(request, name := request.match_info["name"]), None
    if lane.kind == "local":
        return go_to("/control/models")
    if is_asked := "ask" in request.query:
        try:
            await services.proxy.models(name)
        except BylineError as error:  # The advice at its end is for the terminal.
            problem = re.sub(r" Check (its key with|the lane's base_url).*", "", describe(error))
    listing = saved_listing(services.home, name, lane)
    suggested = [it.partition("/")[2] for it in known_models(settings) if it.startswith(f"{name}/")]
    return await async_page(
        request,
        "welcome_model.html" if "welcome" in request.query else "lane.html",
        name=name,
        lane=lane,
        is_added=name in settings.lanes,
        editor=lane_form(request, lane),
        place=key_places(request).get(name),
        listed=sorted(listing.models) if listing and listing.models else suggested,
        answered=len(listing.models) if is_asked and listing and not problem else None,
        problem=problem,
        models={
            it: _fields(own) for it, own in settings.models.items() if it.startswith(f"{name}/")
        },
        default=settings.default,
        saved="saved" in request.query,
    )


def _fields(model: ModelSettings) -> dict[str, str]:
    price = model.price
    return {
        "input_price": figure(price.input if price else None),
        "output_price": figure(price.output if price else None),
    }


@routes.post("/control/models")
@writes
def save_model(request: web.Request) -> web.Response:
    """Adds a model, or changes its price."""
    fields = form(request, "lane", "typed", "listed", "use", "welcome", "seen")
    lane, typed, listed, use, welcome, is_edit = map(str.strip, fields)
    lane_named(request, lane)
    if not (model_id := typed or listed):
        raise UsageError("Choose a model, or type its name.")
    if typed:
        check_model(request, f"{lane}/{typed}")
    settings = settings_of(request)
    name = resolve(f"{lane}/{model_id}", settings).name
    now = _fields(settings.models.get(name, ModelSettings()))
    # An empty field in the form that adds a model is no wish to clear its price.
    changed = {k: v for k, v in changed_fields(request, now).items() if v or is_edit}
    price = {k.removesuffix("_price"): dollars(v) for k, v in (now | changed).items()}
    changes: dict[tuple[str, ...], object] = {}
    if name not in settings.models:
        changes["models", name] = {}
    if changed and None not in price.values():
        changes |= {("models", name, "price", side): rate for side, rate in price.items()}
    elif changed and set(price.values()) == {None}:
        changes["models", name, "price"] = None
    elif changed:
        raise UsageError("Give both prices, in and out, or neither. A free model's are 0.")
    if use or welcome:
        changes["default",] = name
    _change(request, changes)
    return go_to("/" if welcome else link(f"/control/lanes/{lane}", saved=1))


@routes.post("/control/models/remove")
@writes
def remove_model(request: web.Request) -> web.Response:
    (name,) = form(request, "model")
    if name not in settings_of(request).models:
        raise NotFound(f"You have added no model {name!r}.")
    effect = "Its price and settings are forgotten. Whatever names it can still call it."
    confirm_removal(request, f"Remove {name}?", effect, lambda it: it == name.lower())
    _change(request, {("models", name): None})
    return go_to(link(f"/control/lanes/{name.partition('/')[0]}", saved=1))


@routes.post("/control/default")
@writes
def choose_default(request: web.Request) -> web.Response:
    (model,) = form(request, "model")
    check_model(request, model)
    _change(request, {("default",): model})
    is_route = resolve(model, settings_of(request)).route
    return go_to("/control/routes" if is_route else "/control/models")


def _change(request: web.Request, changes: dict[tuple[str, ...], object]) -> None:
    config = request.app[MANAGER].services.home.config
    change_settings(config, changes, lambda new: confirm_unpriced(request, new))
