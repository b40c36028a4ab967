"""A session's workspace, and who has seen each part of it."""

import asyncio
import os
from base64 import b64decode
from pathlib import Path
from urllib.parse import parse_qs

from aiohttp import web

from byline.agent.context import images, text_files
from byline.agent.runtime import privacy_guard_for
from byline.agent.seen import who_saw
from byline.core.errors import BylineError, NotFound
from byline.interfaces.web import markup
from byline.interfaces.web.pages import HOST, page, render, session_of
from byline.sandbox.boundary import Boundary, Cover, Denied
from byline.sandbox.files import read_file
from byline.sandbox.privacy import PrivacyGuard, tree
from byline.server.sessions.manager import SessionManager

routes = web.RouteTableDef()

_MOST_LISTED = 1000
_LONGEST_SHOWN = 200_000


def keeper_of(host: SessionManager, workspace: str) -> PrivacyGuard:
    """An ordinary session's, which knows what is private."""
    shared = host.services
    folder = Path(workspace)
    return privacy_guard_for(
        shared.home, host.database, shared.settings(), folder, False, lambda _: None
    )


def wanted_path(request: web.Request, boundary: Boundary) -> Path:
    query = parse_qs(request.rel_url.raw_query_string, errors="surrogateescape")  # For any name.
    try:
        return boundary.locate(query.get("path", ["."])[0])
    except Denied as error:
        raise NotFound(str(error)) from None


@routes.get("/c/{id}/files")
async def files(request: web.Request) -> web.Response:
    info = session_of(request)
    keeper = keeper_of(request.app[HOST], info.workspace)
    path, workspace = wanted_path(request, keeper.boundary), keeper.boundary.workspace
    if not path.exists():
        raise NotFound(f"There is no {path} now.")
    is_private = Cover(await asyncio.to_thread(keeper.paths))
    facts = await asyncio.to_thread(_folder if path.is_dir() else _file, keeper.boundary, path)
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
async def seen(request: web.Request) -> web.Response:
    """Apart from its page, since it has to go through every conversation."""
    host = request.app[HOST]
    path = wanted_path(request, keeper_of(host, session_of(request).workspace).boundary)
    found = await asyncio.to_thread(who_saw, path, host.database)
    return web.Response(text=render("seen.html", seen=found), content_type="text/html")


@routes.get("/c/{id}/raw")
async def raw(request: web.Request) -> web.Response:
    """Never as a type that a browser would run on this origin."""
    boundary = keeper_of(request.app[HOST], session_of(request).workspace).boundary
    path = wanted_path(request, boundary)
    data = await asyncio.to_thread(read_file, boundary.workspace, path)
    if "picture" in request.query:
        shown = await asyncio.to_thread(images.sendable, data)
        return web.Response(body=b64decode(shown.data), content_type=shown.media_type)
    name = "".join(f"%{byte:02x}" for byte in os.fsencode(path.name))
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{name}"}
    return web.Response(body=data, content_type="application/octet-stream", headers=headers)


def _folder(boundary: Boundary, path: Path) -> dict[str, object]:
    shown = (it for it in tree.entries(path) if not boundary.hides(it.path))
    names = [it.name + "/" * it.is_dir(follow_symlinks=False) for it in shown]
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
