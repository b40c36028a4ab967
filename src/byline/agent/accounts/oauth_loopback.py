"""A port on this machine, to which a browser brings the answer to a sign-in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

_PAGE = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
    b"You can close this tab, and go back to Byline."
)


@asynccontextmanager
async def listening(host: str = "127.0.0.1") -> AsyncIterator[tuple[str, asyncio.Queue[str]]]:
    """The redirect address, and what is requested there. Anything on this machine can request."""
    requested: asyncio.Queue[str] = asyncio.Queue()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            head = await reader.readuntil(b"\r\n\r\n")
            writer.write(_PAGE)
            requested.put_nowait(head.decode("latin-1").split()[1])

    with closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as server:
        yield f"http://{host}:{server.sockets[0].getsockname()[1]}/", requested
