"""A session's workspace, and who has seen each part of it."""

import asyncio
import os
import stat
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import parse_qs

from aiohttp import web

from byline.agent.context import images, text_files
from byline.agent.exposure.private_files import PrivateFiles, unmark_within
from byline.agent.exposure.seen import missing_since_restore, who_saw
from byline.agent.runtime import privacy_guard_for
from byline.core.errors import BylineError, Conflict, NotFound, UsageError, describe
from byline.interfaces.web import downloads, markup
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    go_to,
    link,
    page,
    posted,
    reads,
    render,
    session_of,
    settings_of,
    whole_number,
)
from byline.sandbox import archive
from byline.sandbox.boundary import Boundary, Denied, PathSet
from byline.sandbox.files import LARGEST_FILE, open_file, read_file
from byline.sandbox.privacy import PrivacyGuard, marking, tree
from byline.server.sessions.manager import SessionManager
from byline.store.sessions.records import SessionInfo

routes = web.RouteTableDef()

_NAMES_TO_A_PAGE = 200
_LONGEST_SHOWN = 200_000


class Entry(NamedTuple):
    """One row of a folder's listing."""

    name: str
    is_folder: bool
    is_link: bool
    size: int | None


def privacy_of(manager: SessionManager, workspace: str, private: bool = False) -> PrivacyGuard:
    """An ordinary session's by default, which knows what is private."""
    services, database = manager.services, manager.store.database
    return privacy_guard_for(
        services.home, database, services.settings(), Path(workspace), private, lambda _: None
    )


async def locate(request: web.Request) -> tuple[SessionInfo, PrivacyGuard, Path]:
    """The request's session, that session's own guard, and the path that it names."""

    def find() -> tuple[SessionInfo, PrivacyGuard, Path]:
        info = session_of(request)
        privacy = privacy_of(request.app[MANAGER], info.workspace, info.private)
        return info, privacy, existing_path(request, privacy.boundary)

    return await request.app[MANAGER].store.reading(find)


def existing_path(request: web.Request, boundary: Boundary) -> Path:
    if not os.path.exists(path := wanted_path(request, boundary)):
        raise NotFound(f"There is no {path} now.")
    return path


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
    boundary, marks = privacy.boundary, privacy.marks()
    path, workspace = existing_path(request, boundary), boundary.workspace
    causes = {Path(os.path.realpath(mark.path)): mark.cause for mark in marks}
    is_private = PathSet(causes)
    marked = next((it for it in (*reversed(path.parents), path) if it in causes), None)
    facts = _folder(request, boundary, path) if path.is_dir() else _file(boundary, path)
    relative = path.relative_to(workspace)
    return page(
        request,
        "files.html",
        info=info,
        path=relative,
        trail=[*reversed(relative.parents)],
        is_private=lambda name="": is_private(path / name),
        cause=causes.get(path),
        private_above=os.path.relpath(marked, workspace) if marked and marked != path else None,
        private_inside=sum(path in it.parents and it.exists() for it in causes),
        holds_bylines=any(path in it.parents for it in boundary.hidden),
        has_git=(workspace / ".git").exists(),
        **{"entries": None, "code": None, "is_picture": False, "note": None, "size": None} | facts,
    )


@routes.post("/c/{id}/privacy")
async def set_privacy(request: web.Request) -> web.Response:
    (action,) = await posted(request, "action")
    if action not in ("mark", "unmark"):
        raise UsageError("action must be mark or unmark.")
    info, privacy, path = await locate(request)
    database, services = database_of(request), request.app[MANAGER].services

    def change() -> None:
        if action == "mark":
            marking.mark(database, [path], "user")
            PrivateFiles(database).refresh(services.settings().privacy.common)
            return
        unmark_within(database, privacy.marks(), path)
        if PathSet(privacy.paths())(path):
            raise Conflict(
                f"{path.name} is still private, since a folder above it is, or since it matches "
                "one of the patterns under [privacy] in your settings."
            )

    await asyncio.to_thread(change)  # Reading a folder's text must not hold up the store's writer.
    return go_to(link(f"/c/{info.id}/files", path=path.relative_to(privacy.boundary.workspace)))


@routes.get("/c/{id}/seen")
@reads
def seen(request: web.Request) -> web.Response:
    """Apart from its page, since it has to go through every conversation."""
    manager = request.app[MANAGER]
    path = wanted_path(request, privacy_of(manager, session_of(request).workspace).boundary)
    found = who_saw(path, database_of(request), settings_of(request))
    return web.Response(
        text=render("seen.html", seen=found, missing=missing_since_restore(manager.services.home)),
        content_type="text/html",
    )


@routes.get("/c/{id}/raw")
async def raw(request: web.Request) -> web.StreamResponse:
    """Never as a type that a browser would run on this origin. A folder comes as a zip file."""
    _, privacy, path = await locate(request)
    workspace = privacy.boundary.workspace
    if path.is_dir():
        return await _zipped(request, privacy, path)
    if not path.is_file():
        raise UsageError(f"{path.name} is not an ordinary file.")
    if "picture" in request.query:
        return await asyncio.to_thread(_picture, workspace, path)
    with open_file(workspace, path) as file:
        return await downloads.send_file(request, file, downloads.attachment(path.name))


async def _zipped(request: web.Request, privacy: PrivacyGuard, path: Path) -> web.StreamResponse:
    # As for a command, since git's copies of private files are private too.
    async with privacy.entered(writes=not privacy.private) as boundary:
        if PathSet(boundary.private)(path):
            raise UsageError(f"{path.name} is private. Download it from a private conversation.")
    headers = downloads.attachment(f"{path.name or 'files'}.zip", "application/zip")
    response = web.StreamResponse(headers=headers)
    return await downloads.send(request, response, archive.zipped(boundary, path))


def _picture(workspace: Path, path: Path) -> web.Response:
    try:
        shown = images.sendable(read_file(workspace, path))
    except BylineError:
        raise UsageError(f"{path.name} is not a picture that can be shown here.") from None
    return web.Response(body=b64decode(shown.data), content_type=shown.media_type)


def _folder(request: web.Request, boundary: Boundary, path: Path) -> dict[str, object]:
    wanted = request.query.get("q", "").strip()
    every = [it for it in tree.entries(path) if not boundary.hides(it.path)]
    part = _folded(wanted)
    found = [it for it in every if part in _folded(it.name)]
    found.sort(key=lambda it: (not it.is_dir(follow_symlinks=False), it.name.casefold(), it.name))
    pages = max(-(-len(found) // _NAMES_TO_A_PAGE), 1)
    number = min(whole_number(request, "page") or 1, pages)
    start = (number - 1) * _NAMES_TO_A_PAGE
    return {
        "entries": [_entry(it) for it in found[start : start + _NAMES_TO_A_PAGE]],
        "wanted": wanted,
        "total": len(every),
        "matching": len(found),
        "start": start,
        "number": number,
        "pages": pages,
    }


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def _entry(found: os.DirEntry[str]) -> Entry:
    size = None
    with suppress(OSError):
        status = found.stat(follow_symlinks=False)
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return Entry(found.name, found.is_dir(follow_symlinks=False), found.is_symlink(), size)


def _file(boundary: Boundary, path: Path) -> dict[str, object]:
    try:
        with open_file(boundary.workspace, path) as file:
            size, start = os.fstat(file.fileno()).st_size, file.read(_LONGEST_SHOWN)
    except OSError as error:
        return {"note": f"This cannot be read. {describe(error)}."}
    if images.is_image(start) and size <= LARGEST_FILE:
        return {"size": size, "is_picture": True}
    try:
        code = markup.coloured(text_files.plain(start), filename=path.name)
    except BylineError:
        return {"size": size, "note": "This file cannot be shown here. Download it to open it."}
    note = "Only the start is shown. Download the file for the rest." if size > len(start) else None
    return {"size": size, "code": code, "note": note}
