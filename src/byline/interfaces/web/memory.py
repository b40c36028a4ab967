"""Reading and editing the agent's memory."""

import hashlib
from typing import NamedTuple

from aiohttp import web

from byline.agent.context import notes
from byline.agent.context.memory import PROMPT_BYTES, SMALL_PROMPT_BYTES, Memory
from byline.agent.context.merging import merged_notes
from byline.core.errors import Conflict
from byline.interfaces.web.forms import seen_values
from byline.interfaces.web.pages import MANAGER, form, go_to, link, page, reads, writes

routes = web.RouteTableDef()


class MemoryFile(NamedTuple):
    """A file, and how much of it a new conversation is shown."""

    name: str
    text: str
    version: str
    is_main: bool  # The others are only searched.
    left_out: list[str]


@routes.get("/control/memory")
@reads
def memory_page(request: web.Request) -> web.Response:
    folder = request.app[MANAGER].services.home.memory

    def described(name: str, text: str) -> MemoryFile:
        is_main, left_out = name.lower().removeprefix("private/") == "memory.md", []
        if is_main:
            digest = Memory(folder, name.startswith("private/")).digest(PROMPT_BYTES)
            shown = next((it for path, it in digest if path == (folder / name).resolve()), "")
            left_out = notes.left_out(text, shown)
        return MemoryFile(name, text, _version(text), is_main, left_out)

    return page(
        request,
        "memory.html",
        files=[described(*it) for it in Memory(folder, private=True).files().items()],
        folder=folder,
        most=PROMPT_BYTES,
        most_if_small=SMALL_PROMPT_BYTES,
        query=request.query,
    )


@routes.post("/control/memory")
@writes
def save_memory(request: web.Request) -> web.Response:
    name, text, version = form(request, "name", "text", "version")
    base, is_merged = (seen_values(request) or {}).get("text"), False

    def edited(old: str) -> str:
        nonlocal is_merged
        new = text.replace("\r\n", "\n")
        if is_merged := _version(old) != version:
            if base is None:
                raise Conflict(
                    f"{name} has changed meanwhile. Copy your text, and load the page again."
                )
            new = merged_notes(base, new, old)
        return new.replace("\n", "\r\n") if "\r\n" in old else new

    Memory(request.app[MANAGER].services.home.memory, private=True).edit(name, edited)
    return go_to(link("/control/memory", saved=name, merged=is_merged))


def _version(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
