"""The first visit: choosing a model. A key that happens to be set never makes the choice."""

import asyncio

from aiohttp import web

from byline.core.config import LOCAL_DEFAULT, set_default
from byline.core.config.keys import key_source, takes_a_key
from byline.core.conversation import Event, Progress
from byline.core.errors import BylineError, UsageError, describe
from byline.interfaces.web.lane_settings import keep_key, key_places, lane_form
from byline.interfaces.web.pages import (
    MANAGER,
    form,
    go_to,
    link,
    page,
    read_form,
    reads,
    render,
    settings_of,
    writes,
)
from byline.llm.local.model_cache import (
    default_candidates,
    file_on_disk,
    machine_memory_gb,
    weights_of,
)
from byline.llm.routing import known_models, resolve
from byline.server.sessions.manager import SessionManager

routes = web.RouteTableDef()


class LocalModel:
    """Fetches and loads the local model, which goes on if the page is closed."""

    def __init__(self, manager: SessionManager) -> None:
        self.progress: Progress | None = None
        self.problem: str | None = None
        self.is_ready = False
        self._services = manager.services
        self._work: asyncio.Task[None] | None = None

    def start(self) -> None:
        if self.progress is None:
            self.progress, self.problem, self.is_ready = Progress("Starting"), None, False
            self._work = asyncio.create_task(self._prepare())

    async def close(self) -> None:
        if self._work and self._work.cancel():
            await asyncio.wait([self._work])

    async def _prepare(self) -> None:
        try:
            await self._services.proxy.warm(self._observe)
            set_default(self._services.home.config, LOCAL_DEFAULT)
            self.is_ready = True
        except (BylineError, OSError) as error:
            self.problem = describe(error)
        finally:
            self.progress = None

    def _observe(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.progress = event


LOCAL_MODEL = web.AppKey("local_model", LocalModel)


@routes.get("/welcome")
@reads
def welcome(request: web.Request) -> web.Response:
    services = request.app[MANAGER].services
    home, settings = services.home, settings_of(request)
    offers = {}
    for name, lane in settings.all_lanes.items():
        models = [model for model in known_models(settings) if model.startswith(f"{name}/")]
        if models and takes_a_key(lane):
            offers[name] = models
    local = default_candidates(settings, home.cache, machine_memory_gb()).choices
    sizes = {
        it.id: 0 if file_on_disk(home.cache, weights_of(it)) else weights_of(it).download_gb
        for it in local
    }
    return page(
        request,
        "welcome.html",
        offers=offers,
        places=key_places(request),
        new_lane=lane_form(request, None),
        unlisted=[it for it in settings.lanes if it not in offers],
        sizes=sizes,
        work=request.app[LOCAL_MODEL],
    )


@routes.post("/welcome/provider")
@writes
def use_provider(request: web.Request) -> web.Response:
    services, (model, key) = request.app[MANAGER].services, form(request, "model", "key")
    choice = resolve(model, settings_of(request))
    if key.strip():
        keep_key(request, choice.lane_name, key)
    elif not key_source(services.home, choice.lane_name, choice.lane):
        raise UsageError(f"Paste your key for {choice.lane_name}.")
    set_default(services.home.config, model)
    return go_to(link("/", stored=choice.lane_name))


@routes.post("/welcome/local")
async def use_local(request: web.Request) -> web.Response:
    await read_form(request)
    (action,) = form(request, "action")
    if action == "stop":
        await request.app[LOCAL_MODEL].close()
    else:
        request.app[LOCAL_MODEL].start()
    return go_to("/welcome")


@routes.get("/welcome/local")
async def local_progress(request: web.Request) -> web.Response:
    html = render("local_model.html", work=request.app[LOCAL_MODEL])
    return web.Response(text=html, content_type="text/html")
