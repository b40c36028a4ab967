"""Showing a site that the agent has built, where it can reach neither Byline nor the network.

Each preview has a host of its own, SECRET.localhost. Cookies ignore ports, so another port would
not do. A request to such a host is answered here, and never gets as far as the API.
"""

import asyncio
import mimetypes
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from aiohttp import web

from byline.core.errors import BylineError, NotFound, UsageError
from byline.core.skipped_folders import SKIPPED_BY_SEARCH
from byline.interfaces.web import confinement
from byline.interfaces.web.files import privacy_of, wanted_path
from byline.interfaces.web.pages import (
    MANAGER,
    POLICY,
    database_of,
    form,
    go_to,
    page,
    reads,
    render,
    session_of,
    writes,
)
from byline.sandbox.files import read_file
from byline.sandbox.privacy import tree
from byline.server.api.request import Handler
from byline.server.sessions.manager import SessionManager
from byline.store.access import grants
from byline.store.sessions.records import find_session

routes = web.RouteTableDef()

_GRANT = "preview"
_MOST_OPEN, _MOST_BLOCKED, _MOST_WATCHED = 50, 30, 500


@dataclass
class Preview:
    """One site that is being shown."""

    session: str
    workspace: str
    root: Path
    framer: str  # The origin of Byline's own page.
    blocked: dict[str, None] = field(default_factory=dict)
    stamps: dict[Path, object] = field(default_factory=dict)  # Of the files that it asked for.
    version: int = 0

    def look_for_changes(self) -> None:
        now = {path: _stamp(path) for path in list(self.stamps)}
        if any(self.stamps[path] != stamp for path, stamp in now.items()):
            self.version += 1
        self.stamps |= now


class Previews:
    """The open previews, and the middleware that serves their files."""

    def __init__(self, manager: SessionManager) -> None:
        self._manager = manager
        self.open: dict[str, Preview] = {}  # By the secret in its host's name.

    def name(self, wanted: Preview) -> str:
        for name, it in list(self.open.items()):
            if (it.session, it.root, it.framer) == (wanted.session, wanted.root, wanted.framer):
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
        try:
            response = await self._file(preview, request.path)
        except (BylineError, OSError):
            response = web.Response(status=404, text="There is no such file in this preview.")
        allowed = await store.reading(self.allowed, preview)
        response.headers.update(confinement.headers(preview.framer, allowed))
        return response

    async def _file(self, preview: Preview, asked: str) -> web.Response:
        privacy = privacy_of(self._manager, preview.workspace)
        async with privacy.entered(writes=False) as boundary:
            path = boundary.locate(str(preview.root / asked.lstrip("/")))
            if path.is_dir():
                if not asked.endswith("/"):  # Or its relative links would start one folder up.
                    return go_to(f"./{confinement.quoted(asked.rpartition('/')[2])}/")
                path = boundary.locate(str(path / "index.html"))
            is_inside = path.is_relative_to(preview.root)
            if not is_inside or any(it[0] == "." for it in path.relative_to(preview.root).parts):
                raise NotFound
            if len(preview.stamps) < _MOST_WATCHED:
                preview.stamps.setdefault(path, _stamp(path))
            data = await asyncio.to_thread(read_file, boundary.workspace, path)
        kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
        is_utf8 = kind.startswith("text/") and data.decode(errors="ignore").encode() == data
        return web.Response(body=data, content_type=kind, charset="utf-8" if is_utf8 else None)


PREVIEWS = web.AppKey("previews", Previews)


@routes.get("/c/{id}/preview")
@reads
def frame(request: web.Request) -> web.Response:
    info = session_of(request)
    boundary = privacy_of(request.app[MANAGER], info.workspace).boundary
    path = wanted_path(request, boundary)
    first = _first_page(path) if path.is_dir() else path
    if info.private or first is None:
        return page(request, "preview.html", info=info, name=None)
    # A page deep in a site takes its styles from above.
    inside = [it for it in first.parents if it.is_relative_to(boundary.workspace)]
    root = next((it for it in reversed(inside) if (it / "index.html").exists()), first.parent)
    name = request.app[PREVIEWS].name(
        Preview(info.id, info.workspace, root, f"http://{request.host}")
    )
    origin = f"http://{name}.localhost:{request.url.port}"
    source = "/".join([origin, *map(confinement.quoted, first.relative_to(root).parts)])
    shown = first.relative_to(boundary.workspace)
    response = page(request, "preview.html", info=info, name=name, source=source, path=shown)
    # This is also what keeps the frame from being sent anywhere else.
    response.headers["content-security-policy"] = f"{POLICY}; frame-src {origin}"
    return response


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


def _first_page(folder: Path) -> Path | None:
    """The nearest index.html, or else the nearest page of any name."""
    pages, level = [], [str(folder)]
    for _ in range(3):
        found = [it for at in level[:200] for it in tree.entries(at) if it.name[0] != "."]
        found = [it for it in found if it.name not in SKIPPED_BY_SEARCH and not it.is_symlink()]
        pages += sorted(
            Path(it.path) for it in found if it.name.lower().endswith((".html", ".htm"))
        )
        level = [it.path for it in found if it.is_dir()]
    return min(pages, key=lambda it: it.name != "index.html", default=None)


def _stamp(path: Path) -> object:
    with suppress(OSError):
        return path.stat().st_ctime_ns
    return None
