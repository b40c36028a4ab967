"""The agent's memory, as files."""

import asyncio
from typing import Annotated

from msgspec import Meta

from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, Query, RouteTable
from byline.server.memory_files import MemoryFiles
from byline.server.schemas import MemoryFile, MemoryFileInfo, NewMemoryText

Private = Annotated[bool, Meta(description="Include the files that hold anything private.")]

routes = RouteTable()


class MemoryListQuery(PageQuery, frozen=True):
    """The query of `GET /memory`."""

    private: Private = False


class MemoryQuery(Query, frozen=True):
    """The query for one file."""

    private: Private = False


class MemoryDeletionQuery(MemoryQuery, frozen=True):
    """The query of `DELETE /memory/NAME`."""

    only_if: Annotated[str, Meta(description="The `version` that was read.")] | None = None


@routes.get("/memory")
async def list_memory(
    request: ApiRequest, query: MemoryListQuery
) -> JsonReply[list[MemoryFileInfo]]:
    """List the memory's files, by name."""
    found = await request.store.reading(_files(request, query.private).listing)
    return page(request, query, found, lambda it: (it.name,))


@routes.get("/memory/{name:.+}")
async def read_memory(request: ApiRequest, query: MemoryQuery) -> MemoryFile:
    """Read one file of the memory."""
    return await request.store.reading(_files(request, query.private).read, request.path("name"))


@routes.put("/memory/{name:.+}")
async def write_memory(
    request: ApiRequest, query: MemoryQuery, body: NewMemoryText
) -> MemoryFileInfo:
    """Make or replace one file of the memory."""
    files = _files(request, query.private)
    return await asyncio.to_thread(files.write, request.path("name"), body.text, body.only_if)


@routes.delete("/memory/{name:.+}")
async def delete_memory(request: ApiRequest, query: MemoryDeletionQuery) -> None:
    """Delete one file of the memory."""
    files = _files(request, query.private)
    await asyncio.to_thread(files.delete, request.path("name"), query.only_if)


def _files(request: ApiRequest, private: bool) -> MemoryFiles:
    services = request.manager.services
    return MemoryFiles(services.home, request.store.database, services.settings(), private)
