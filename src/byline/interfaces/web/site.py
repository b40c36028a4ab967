"""The page's routes, put together."""

from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from byline.interfaces.web import (
    catalogue,
    changes,
    channels,
    connectors,
    conversations,
    devices,
    experiments,
    files,
    general,
    inbox,
    installing,
    lane_settings,
    lanes,
    ledger,
    limits,
    logins,
    memory,
    orders,
    pairing,
    picker,
    preview,
    private_hosts,
    probes,
    receipts,
    route_settings,
    schedules,
    seen,
    shopping,
    sign_ins,
    signed_out,
    stream,
    training,
    uploads,
    voice,
    welcome,
    workspaces,
)
from byline.interfaces.web.pages import MANAGER, errors_shown, secure
from byline.server.api import auth
from byline.server.sessions.manager import SessionManager


def mount(app: web.Application, manager: SessionManager) -> None:
    app[MANAGER] = manager
    app[preview.PREVIEWS] = previews = preview.Previews(manager)
    app[welcome.LOCAL_MODEL] = local_model = welcome.LocalModel(manager)
    app[sign_ins.WAITING] = {}
    app[auth.SHOW_SCREEN] = signed_out.show
    app[auth.OPEN_PATHS] = signed_out.OPEN_PATHS | pairing.OPEN_PATHS | installing.OPEN_PATHS
    app.add_routes([*devices.routes, *pairing.routes, *installing.routes])
    app.middlewares.insert(0, sign_ins.callback)  # Its `state` stands in for the cookie.
    app.middlewares.insert(0, previews.dispatch)  # Ahead of sign-in: it has no cookie to show.
    app.middlewares.append(errors_shown)
    app.on_response_prepare.append(secure)
    for part in (
        channels,
        conversations, receipts, files, preview, ledger, experiments, lanes, limits,
        seen, welcome, changes, logins, voice, connectors, shopping, orders, training,
        private_hosts,
    ):  # fmt: skip
        app.add_routes(part.routes)
    for part in (picker, workspaces, lane_settings, catalogue, route_settings, general, memory):
        app.add_routes(part.routes)
    for part in (stream, inbox, schedules, probes):
        app.add_routes(part.routes)
    app.add_routes(uploads.routes)
    app.router.add_static("/static", Path(__file__).with_name("static"))

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        yield
        await previews.servers.close()
        await local_model.close()

    app.cleanup_ctx.append(lifetime)
