"""A session's workspace, and who has seen each part of it."""

import os
from base64 import b64decode
from pathlib import Path
from urllib.parse import parse_qs

from aiohttp import web

from byline.agent.context import images, text_files
from byline.agent.exposure.seen import missing_since_restore, who_saw
from byline.agent.runtime import privacy_guard_for
from byline.core.errors import BylineError, NotFound
from byline.interfaces.web import markup
from byline.interfaces.web.pages import MANAGER, database_of, page, reads, render, session_of
from byline.sandbox.boundary import Boundary, Denied, PathSet
from byline.sandbox.files import read_file
from byline.sandbox.privacy import PrivacyGuard, tree
from byline.server.sessions.manager import SessionManager

routes = web.RouteTableDef()

_MOST_LISTED = 1000
_LONGEST_SHOWN = 200_000


def privacy_of(manager: SessionManager, workspace: str) -> PrivacyGuard:
    """An ordinary session's, which knows what is private."""
    services, database = manager.services, manager.store.database
    return privacy_guard_for(
        services.home, database, services.settings(), Path(workspace), False, lambda _: None
    )


def wanted_path(request: web.Request, boundary: Boundary) -> Path:
    query = parse_qs(request.rel_url.raw_query_string, errors="surrogateescape")  # For any name.
    try:
        return boundary.locate(query.get("path", ["."])[0])
    except Denied as error:
        raise NotFound(str(error)) from None


@routes.get("/c/{id}/files")
@reads
def files(request: web.Request) -> web.Response:
    info = session_of(request)
    privacy = privacy_of(request.app[MANAGER], info.workspace)
    path, workspace = wanted_path(request, privacy.boundary), privacy.boundary.workspace
    if not path.exists():
        raise NotFound(f"There is no {path} now.")
    is_private = PathSet(privacy.paths())
    facts = _folder(privacy.boundary, path) if path.is_dir() else _file(privacy.boundary, path)
    relative = path.relative_to(workspace)
    return page(
        request,
        "files.html",
        info=info,
        path=relative,
        trail=[*reversed(relative.parents)],
        is_private=lambda name="": is_private(path / name),
        **{"names": None, "more": 0, "code": None, "is_picture": False, "note": None} | facts,
    )


@routes.get("/c/{id}/seen")
@reads
def seen(request: web.Request) -> web.Response:
    """Apart from its page, since it has to go through every conversation."""
    manager = request.app[MANAGER]
    path = wanted_path(request, privacy_of(manager, session_of(request).workspace).boundary)
    found = who_saw(path, database_of(request))
    return web.Response(
        text=render("seen.html", seen=found, missing=missing_since_restore(manager.services.home)),
        content_type="text/html",
    )


@routes.get("/c/{id}/raw")
@reads
def raw(request: web.Request) -> web.Response:
    """Never as a type that a browser would run on this origin."""
    boundary = privacy_of(request.app[MANAGER], session_of(request).workspace).boundary
    path = wanted_path(request, boundary)
    data = read_file(boundary.workspace, path)
    if "picture" in request.query:
        shown = images.sendable(data)
        return web.Response(body=b64decode(shown.data), content_type=shown.media_type)
    name = "".join(f"%{byte:02x}" for byte in os.fsencode(path.name))
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{name}"}
    return web.Response(body=data, content_type="application/octet-stream", headers=headers)


def _folder(boundary: Boundary, path: Path) -> dict[str, object]:
    shown = (it for it in tree.entries(path) if not boundary.hides(it.path))
    names = [f"{it.name}/" if it.is_dir(follow_symlinks=False) else it.name for it in shown]
    names.sort(key=lambda name: (not name.endswith("/"), name.casefold()))
    return {"names": names[:_MOST_LISTED], "more": max(len(names) - _MOST_LISTED, 0)}


def _file(boundary: Boundary, path: Path) -> dict[str, object]:
    try:
        if images.is_image(data := read_file(boundary.workspace, path)):
            return {"is_picture": True}
        text = text_files.clipped(text_files.plain(data), _LONGEST_SHOWN)
    except BylineError:
        return {"note": "This file cannot be shown here: it is very large, or it is not text."}
    return {"code": markup.coloured(text, filename=path.name)}
