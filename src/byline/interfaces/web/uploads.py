"""Taking the user's files into a session's workspace."""

import asyncio
import os
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, cast, get_args

import msgspec
from aiohttp import web

from byline.agent.exposure.private_files import PrivateFiles
from byline.core.errors import UsageError
from byline.core.system.tasks import uninterrupted
from byline.interfaces.web.files import locate
from byline.interfaces.web.pages import MANAGER
from byline.sandbox import incoming
from byline.sandbox.boundary import Boundary
from byline.sandbox.privacy import PrivacyGuard, marking
from byline.sandbox.snapshots import Snapshots
from byline.server.sessions.manager import SessionManager

routes = web.RouteTableDef()

_PIECE = 2**20


@routes.post("/c/{id}/upload/taken")
async def taken(request: web.Request) -> web.Response:
    """Which of these names are in use, so that the user is asked before anything is sent."""
    _, privacy, folder = await locate(request)
    try:
        names = msgspec.json.decode(await request.read(), type=list[str])
    except (msgspec.DecodeError, UnicodeError):
        raise UsageError("The body must be a JSON list of names.") from None
    return web.json_response(await asyncio.to_thread(_taken, privacy.boundary, folder, names))


@routes.put("/c/{id}/upload")
async def upload(request: web.Request) -> web.Response:
    """The body is one file."""
    _, privacy, folder = await locate(request)
    workspace = privacy.boundary.workspace
    if_taken = cast(incoming.IfTaken, request.query.get("if_taken", "refuse"))
    if if_taken not in get_args(incoming.IfTaken):
        raise UsageError("if_taken must be refuse, replace or rename.")
    if not folder.is_dir():
        raise UsageError(f"{folder.name} is not a folder.")
    path = incoming.destination(privacy.boundary, folder, request.query.get("name", ""))
    incoming.check_free(path, if_taken)
    if (request.content_length or 0) > shutil.disk_usage(workspace).free:
        raise UsageError("The disk does not have room for it.")
    with incoming.unnamed_file(workspace) as file:
        async for piece in request.content.iter_chunked(_PIECE):
            await uninterrupted(asyncio.to_thread(file.write, piece))
        _, privacy, _ = await locate(request)  # The session may have gone private meanwhile.
        # As for a private command: no ordinary one runs until the file is marked.
        async with privacy.entered(writes=True) if privacy.private else nullcontext():
            keeping = asyncio.to_thread(_keep, request.app[MANAGER], privacy, file, path, if_taken)
            path = await uninterrupted(keeping)
    return web.json_response({"name": str(path.relative_to(folder))}, status=201)


def _taken(boundary: Boundary, folder: Path, names: list[str]) -> list[str]:
    found = []
    for name in names:
        with suppress(UsageError):  # Its upload will say what is wrong.
            if os.path.lexists(incoming.destination(boundary, folder, name)):
                found.append(name)
    return found


def _keep(
    manager: SessionManager,
    privacy: PrivacyGuard,
    file: BinaryIO,
    path: Path,
    if_taken: incoming.IfTaken,
) -> Path:
    services, database, boundary = manager.services, manager.store.database, privacy.boundary
    workspace = boundary.workspace
    with Snapshots(services.home.snapshots).users_change(workspace, boundary.hides) as changed:
        made = incoming.place(file, workspace, path, if_taken)
        changed.update(os.fsencode(it.relative_to(workspace)) for it in made)
    if privacy.private:
        marking.mark(database, made[-1:], "user")  # The outermost stands for the rest.
        PrivateFiles(database).refresh(services.settings().privacy.common)
    return made[0]
