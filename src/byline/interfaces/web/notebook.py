"""What the agent keeps between conversations: its memory."""

import hashlib

from aiohttp import web

from byline.agent.context.memory import Memory
from byline.core.errors import Conflict
from byline.interfaces.web.pages import (
    MANAGER,
    form,
    go_to,
    page,
    reads,
    writes,
)

routes = web.RouteTableDef()


@routes.get("/control/memory")
@reads
def memory_page(request: web.Request) -> web.Response:
    folder = request.app[MANAGER].services.home.memory
    files = Memory(folder, private=True).files()
    return page(
        request,
        "memory.html",
        files=files,
        folder=folder,
        version=_version,
        saved="saved" in request.query,
    )


@routes.post("/control/memory")
@writes
def save_memory(request: web.Request) -> web.Response:
    name, text, version = form(request, "name", "text", "version")

    def edited(old: str) -> str:
        if _version(old) != version:
            raise Conflict(
                f"{name} has changed meanwhile. Copy your text, and load the page again."
            )
        return text.replace("\r\n", "\r\n" if "\r\n" in old else "\n")

    Memory(request.app[MANAGER].services.home.memory, private=True).edit(name, edited)
    return go_to("/control/memory?saved")


def _version(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
