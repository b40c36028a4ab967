"""Showing a site that the agent has built, where it can reach neither Byline nor the network.

Each preview has a host of its own, SECRET.localhost. Cookies ignore ports, so another port would
not do. A request to such a host is answered here, and never gets as far as the API.
"""

import asyncio
import codecs
import mimetypes
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import msgspec
from aiohttp import web

from byline.core.errors import BylineError, NotFound, UsageError
from byline.interfaces.web import confinement, dev_server, downloads, sites
from byline.interfaces.web.files import locate, privacy_of
from byline.interfaces.web.pages import (
    MANAGER,
    POLICY,
    async_page,
    database_of,
    form,
    go_to,
    reads,
    render,
    session_of,
    whole_number,
    writes,
)
from byline.sandbox.files import open_file
from byline.server.api import hosts
from byline.server.api.request import Handler
from byline.server.sessions.manager import SessionManager
from byline.store.access import grants
from byline.store.sessions.records import find_session

routes = web.RouteTableDef()

_GRANT = "preview"
_MOST_OPEN, _MOST_BLOCKED, _MOST_WATCHED = 50, 30, 2000
_START = 2**16  # Bytes, by which a file's encoding is judged.
_SCRIPT = Path(__file__).with_name("static") / "preview_frame.js"


@dataclass
class Preview:
    """One site that is being shown."""

    session: str
    workspace: str
    root: Path
    framer: str  # What may frame it: Byline's own page.
    port: int = 0  # Of the agent's server, if that is shown and not the files.
    sockets: int = 0  # Open to that server.
    blocked: dict[str, None] = field(default_factory=dict)
    stamps: dict[Path, object] = field(default_factory=dict)  # Of the files that it asked for.
    version: int = 0

    def watch(self, path: Path) -> None:
        self.stamps[path] = self.stamps.pop(path) if path in self.stamps else _stamp(path)
        if len(self.stamps) > _MOST_WATCHED:
            del self.stamps[next(iter(self.stamps))]

    def look_for_changes(self) -> None:
        if self.port and self.sockets:  # The server reloads its pages itself.
            self.stamps = {}
        elif self.port and not self.stamps:
            for path in islice(sites.sources(self.root), _MOST_WATCHED):
                self.watch(path)
        before = dict(self.stamps)
        now = {path: _stamp(path) for path in before}
        if now != before:
            self.version += 1
            self.stamps = {} if self.port else self.stamps | now  # A server may have new sources.


class Previews:
    """The open previews, and the middleware that serves their files."""

    def __init__(self, manager: SessionManager) -> None:
        self._manager = manager
        self.open: dict[str, Preview] = {}  # By the secret in its host's name.
        self.servers = dev_server.Servers(manager)

    def name(self, wanted: Preview) -> str:
        for name, it in list(self.open.items()):
            is_same = (it.session, it.root, it.port) == (wanted.session, wanted.root, wanted.port)
            if is_same and it.framer == wanted.framer:
                return name
        if len(self.open) >= _MOST_OPEN:
            del self.open[next(iter(self.open))]
        self.open[name := secrets.token_hex(16)] = wanted
        return name

    def find(self, name: str) -> Preview | None:
        """It ends when its conversation is deleted or goes private."""
        with suppress(KeyError, NotFound):
            if not find_session(self._manager.store.database, self.open[name].session).private:
                return self.open[name]
        return None

    def allowed(self, preview: Preview) -> list[str]:
        found = grants.list_grants(self._manager.store.database)
        return [it.subject for it in found if (it.kind, it.session) == (_GRANT, preview.session)]

    @web.middleware
    async def dispatch(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        name, _, domain = request.host.lower().partition(":")[0].partition(".")
        if domain != "localhost":
            return await handler(request)
        # In a tab of its own, a page could leave for any address, and take what it knows along.
        is_framed = request.headers.get("sec-fetch-dest") != "document"
        store = self._manager.store
        if not (preview := await store.reading(self.find, name)) or not is_framed:
            return web.Response(status=404, text="Open the preview from Byline's page.")
        if (request.method, request.path) == ("POST", confinement.REPORTS):
            with suppress(ValueError, LookupError, TypeError):
                report = msgspec.json.decode(await request.content.read(65536))["csp-report"]
                origin = confinement.origin_of(report["blocked-uri"])
                if origin and len(preview.blocked) < _MOST_BLOCKED:
                    preview.blocked[origin] = None
            return web.Response(status=204)
        if "service-worker" in request.headers:  # It could make up pages that have no policy.
            return web.Response(status=403, text="A preview cannot have a service worker.")
        allowed = await store.reading(self.allowed, preview)
        headers = confinement.headers(preview.framer, allowed)
        if request.path == confinement.SCRIPT:
            return web.FileResponse(_SCRIPT, headers=headers)
        try:
            if preview.port:
                return await self._from_server(request, preview, headers)
            return await self._file(request, preview, headers)
        except (BylineError, OSError):
            status, text = 404, "There is no such file in this preview."
            if preview.port:
                status, text = 502, "The development server does not answer."
            body = confinement.with_script(render("preview_error.html", text=text).encode())
            return web.Response(status=status, body=body, content_type="text/html", headers=headers)

    async def _from_server(
        self, request: web.Request, preview: Preview, headers: dict[str, str]
    ) -> web.StreamResponse:
        server = self.servers.at(preview.session, preview.port)
        if request.headers.get("upgrade", "").lower() != "websocket":
            return await server.relay(request, headers)
        preview.sockets += 1
        try:
            return await server.relay_socket(request)
        finally:
            preview.sockets -= 1

    async def _file(
        self, request: web.Request, preview: Preview, headers: dict[str, str]
    ) -> web.StreamResponse:
        privacy, asked = privacy_of(self._manager, preview.workspace), request.path
        async with privacy.entered(writes=False) as boundary:
            path = boundary.locate(str(preview.root / asked.lstrip("/")))
            if path.is_dir():
                if not asked.endswith("/"):  # Or its relative links would start one folder up.
                    return go_to(f"./{confinement.quoted(asked.rpartition('/')[2])}/")
                path = boundary.locate(str(path / "index.html"))
            is_inside = path.is_relative_to(preview.root)
            if not is_inside or any(it[0] == "." for it in path.relative_to(preview.root).parts):
                raise NotFound
            preview.watch(path)
            file = open_file(boundary.workspace, path)
        with file:
            start = await asyncio.to_thread(file.read, _START)
            headers = headers | {"content-type": (kind := _media_type(path, start))}
            if not dev_server.is_navigation(request):
                return await downloads.send_file(request, file, headers)
            if kind == "application/pdf":  # Browsers show none in a sandboxed frame.
                headers |= downloads.attachment(path.name, kind)
            if not kind.startswith("text/html"):
                return await downloads.send_file(request, file, headers)
            rest = downloads.pieces(file, len(start), os.fstat(file.fileno()).st_size)
            body = (it for part in ([confinement.with_script(start)], rest) for it in part)
            return await downloads.send(request, web.StreamResponse(headers=headers), body)


PREVIEWS = web.AppKey("previews", Previews)


@routes.get("/c/{id}/preview")
async def frame(request: web.Request) -> web.Response:
    """The agent's server if it has one, unless `path` names a page that needs none."""
    info, privacy, path = await locate(request)
    previews, workspace = request.app[PREVIEWS], privacy.boundary.workspace
    site = await asyncio.to_thread(sites.find, privacy.boundary, path)
    ports = [] if info.private else await previews.servers.ports(info)
    port = whole_number(request, "port") or 0
    if port not in ports:
        port = ports[0] if ports and (site.needs or "path" not in request.query) else 0
    facts = {"info": info, "site": site, "ports": ports, "port": port, "workspace": workspace}
    facts["is_remote"] = hosts.is_remote(request)
    if info.private or facts["is_remote"] or not (port or (site.page and not site.needs)):
        return await async_page(request, "preview.html", name=None, **facts)
    root, first = (workspace, Path()) if port or not site.page else (site.root, site.page)
    name = previews.name(
        Preview(info.id, info.workspace, root, hosts.origin_pattern(request), port)
    )
    origin = f"http://{name}.localhost:{request.url.port}"
    # As its own links have it, since a script may choose what to show by the address.
    first_page = (
        "/".join(map(confinement.quoted, first.parts)) if first != Path("index.html") else ""
    )
    facts |= {"origin": origin, "first": f"/{first_page}", "sandbox": confinement.SANDBOX}
    response = await async_page(request, "preview.html", name=name, **facts)
    # This is also what keeps the frame from being sent anywhere else.
    response.headers["content-security-policy"] = f"{POLICY}; frame-src {origin}"
    return response


@routes.get("/c/{id}/preview/servers")
async def servers(request: web.Request) -> web.Response:
    info = await request.app[MANAGER].store.reading(session_of, request)
    return web.json_response(
        [] if info.private else await request.app[PREVIEWS].servers.ports(info)
    )


@routes.get("/previews/{name}")
@reads
def state(request: web.Request) -> web.Response:
    preview = _preview_of(request)
    preview.look_for_changes()
    allowed = request.app[PREVIEWS].allowed(preview)
    blocked = [(it, confinement.may_allow(it)) for it in preview.blocked if it not in allowed]
    html = render("blocked.html", name=request.match_info["name"], blocked=blocked, allowed=allowed)
    return web.json_response({"version": [preview.version, *allowed], "html": html})


@routes.post("/previews/{name}")
@writes
def allow(request: web.Request) -> web.Response:
    preview, database = _preview_of(request), database_of(request)
    origin, action = form(request, "origin", "action")
    if not confinement.may_allow(origin):
        raise UsageError("That address cannot be allowed.")
    if action == "allow":
        grants.grant(database, _GRANT, origin, preview.session)
    else:
        grants.revoke(database, origin, kind=_GRANT, session=preview.session)
    return web.Response(status=204)


def _preview_of(request: web.Request) -> Preview:
    if found := request.app[PREVIEWS].find(request.match_info["name"]):
        return found
    raise NotFound("This preview has ended. Load the page again.")


def _media_type(path: Path, start: bytes) -> str:
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    with suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf-8")().decode(start)
        return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind
    return kind


def _stamp(path: Path) -> object:
    with suppress(OSError):
        return path.stat().st_ctime_ns
    return None
