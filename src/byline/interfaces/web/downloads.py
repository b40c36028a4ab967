"""Sending a body of any size, a piece at a time."""

import asyncio
import os
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from typing import BinaryIO
from urllib.parse import quote

from aiohttp import web

from byline.core.system.tasks import uninterrupted

_PIECE = 2**20


def attachment(name: str, kind: str = "application/octet-stream") -> dict[str, str]:
    encoded = quote(os.fsencode(name), safe="")
    return {"content-type": kind, "content-disposition": f"attachment; filename*=UTF-8''{encoded}"}


async def send_file(
    request: web.Request, file: BinaryIO, headers: Mapping[str, str]
) -> web.StreamResponse:
    """With ranges. aiohttp's FileResponse would open the path itself, and follow links."""
    status = os.fstat(file.fileno())
    size, version = status.st_size, f'"{status.st_ino:x}-{status.st_ctime_ns:x}-{status.st_size:x}"'
    response = web.StreamResponse(headers={**headers, "accept-ranges": "bytes", "etag": version})
    start, stop = 0, size
    if "range" in request.headers and request.headers.get("if-range", version) == version:
        with suppress(ValueError):  # One that is not understood is answered with the whole file.
            start, stop, _ = request.http_range.indices(size)
            if start >= stop:
                return web.Response(status=416, headers={"content-range": f"bytes */{size}"})
            response.set_status(206)
            response.headers["content-range"] = f"bytes {start}-{stop - 1}/{size}"
    response.content_length = stop - start
    return await send(request, response, pieces(file, start, stop))


def pieces(file: BinaryIO, start: int, stop: int) -> Generator[bytes, None, None]:
    file.seek(start)
    while start < stop:
        if not (piece := file.read(min(stop - start, _PIECE))):
            raise OSError("The file became shorter.")
        start += len(piece)
        yield piece


async def send(
    request: web.Request, response: web.StreamResponse, body: Generator[bytes, None, None]
) -> web.StreamResponse:
    """Each piece is made in a thread, once the one before has been taken."""
    with closing(body):
        try:
            await response.prepare(request)
            while request.method != "HEAD":
                if not (piece := await uninterrupted(asyncio.to_thread(next, body, b""))):
                    break
                await response.write(piece)
        except OSError:
            break_off(request)
    return response


def break_off(request: web.Request) -> None:
    """Once a body has begun, only this tells the browser that it is not whole."""
    if request.transport:
        request.transport.abort()
