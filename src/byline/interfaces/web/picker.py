"""The model picker: what it offers, and which of that a private conversation may use."""

from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from byline.core.config import LOCAL_DEFAULT
from byline.core.config.keys import obstacle
from byline.core.config.listings import saved_listing
from byline.core.errors import BylineError, describe
from byline.interfaces.web.pages import MANAGER, database_of, posted, settings_of
from byline.llm.routing import known_models
from byline.llm.routing.permits import serves_private
from byline.llm.routing.speech import is_speech_model
from byline.store.ledger.spending import calls_by_model

routes = web.RouteTableDef()


class Group(NamedTuple):
    """The routes, the aliases, or one lane's models."""

    label: str
    names: list[str]
    lane: str | None = None  # Set if its models are not known, so that the page asks for them.


class Picker(NamedTuple):
    """What the macro `model_picker` of picker.html draws."""

    groups: list[Group]
    chosen: str | None
    default: str
    private_default: str
    first_party: set[str]  # The names that a private conversation may use.


def picker_for(request: web.Request, chosen: str | None = None) -> Picker:
    """The routes, and each usable lane's models. It reads the store."""
    settings, home = settings_of(request), request.app[MANAGER].services.home
    groups = [Group("Routes", [*settings.routes]), Group("Aliases", [*settings.aliases])]
    # The catalogue cannot know what a server of the user's own has.
    named = [settings.default, settings.privacy.model, *calls_by_model(database_of(request))]
    named += [model for route in settings.routes.values() for model in route.models]
    models = [*known_models(settings), *filter(None, named)]
    for name, lane in settings.all_lanes.items():
        if obstacle(home, name, lane):
            continue
        own = [it for it in models if it.startswith(f"{name}/")]
        if lane.host.open_ended and (listing := saved_listing(home, name, lane)):
            own += [f"{name}/{it}" for it in sorted(listing.models)]
        own = [it for it in dict.fromkeys(own) if not is_speech_model(it, settings)]
        label = f"{name} (first-party)" if lane.first_party else name
        groups.append(Group(label, own, name if not own and name in settings.lanes else None))
    if chosen and not any(chosen in it.names for it in groups):
        groups.insert(0, Group("Chosen", [chosen]))
    default = settings.default or LOCAL_DEFAULT
    private_default = settings.privacy.model or default
    offered = [private_default, *(name for group in groups for name in group.names)]
    return Picker(
        [it for it in groups if it.names or it.lane],
        chosen,
        _shown(default),
        _shown(private_default),
        {form for it in offered if serves_private(it, settings) for form in (it, _shown(it))},
    )


def _shown(name: str) -> str:
    return Path(name).name if name.startswith("/") else name


@routes.post("/picker/models")
async def ask_lane(request: web.Request) -> web.Response:
    """A lane's own list. A server that is down is an answer, and no fault of the page's."""
    (lane,) = await posted(request, "lane")
    try:
        listing = await request.app[MANAGER].services.proxy.models(lane)
    except BylineError as error:
        return web.json_response({"models": [], "problem": describe(error)})
    settings = settings_of(request)
    names = [f"{lane}/{it}" for it in sorted(listing.models)]
    models = [{"name": it, "first_party": serves_private(it, settings)} for it in names]
    return web.json_response({"models": models, "problem": None})
