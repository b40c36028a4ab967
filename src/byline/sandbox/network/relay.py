"""Accepting connections, and copying bytes between two of them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

MOST_CONNECTIONS = 128  # Each takes two descriptors, and a process often has only 1,024.
IDLE_SECONDS = 900

_serving: set[asyncio.Task[None]] = set()  # The event loop keeps only weak references.


class Stream(NamedTuple):
    """The reader and the writer of one connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


@asynccontextmanager
async def opened(connection: socket.socket) -> AsyncIterator[Stream]:
    reader, writer = await asyncio.open_connection(sock=connection)
    try:
        yield Stream(reader, writer)
        writer.close()
        await asyncio.wait_for(writer.wait_closed(), IDLE_SECONDS)
    finally:
        writer.transport.abort()


def served(handle: Callable[[Stream], Awaitable[None]]) -> socket.socket:
    """A connected socket whose other end `handle` serves, in a task that ends with it."""
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)

    async def serve() -> None:
        with suppress(OSError, EOFError):
            async with opened(ours) as client:
                await handle(client)

    _serving.add(task := asyncio.create_task(serve()))
    task.add_done_callback(_serving.discard)
    return theirs


class Listener:
    """Serves the connections of a listening socket. Closing it ends them too."""

    def __init__(self, bound: socket.socket, handle: Callable[[Stream], Awaitable[None]]) -> None:
        self.port: int = bound.getsockname()[1]
        self._socket, self._handle = bound, handle
        self._serving: set[asyncio.Task[None]] = set()
        bound.setblocking(False)
        bound.listen(socket.SOMAXCONN)
        self._accepting = asyncio.create_task(self._accept())

    async def close(self) -> None:
        tasks = [self._accepting, *self._serving]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        self._socket.close()

    async def _accept(self) -> None:
        while True:
            while len(self._serving) >= MOST_CONNECTIONS:  # The rest wait in the kernel's queue.
                await asyncio.wait(self._serving, return_when=asyncio.FIRST_COMPLETED)
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._socket)
            except OSError:  # Out of descriptors, for now.
                await asyncio.sleep(0.1)
                continue
            task = asyncio.create_task(self._serve(connection))
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)

    async def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError, EOFError):
            async with opened(connection) as client:
                await self._handle(client)


async def splice(
    client: Stream, server: Stream, first: Callable[[], Awaitable[None]] | None = None
) -> None:
    """Copies both ways until both have ended. `first` deals with the start of the reply."""
    clock = asyncio.get_running_loop().time

    async def copy(source: Stream, sink: Stream) -> None:
        if first and source is server:
            await first()
        while data := await source.reader.read(2**16):
            idle.reschedule(clock() + IDLE_SECONDS)
            if sink.writer.is_closing():
                raise ConnectionResetError
            sink.writer.write(data)
            await sink.writer.drain()
        if not sink.writer.is_closing():
            sink.writer.write_eof()

    async def send() -> None:
        try:
            await copy(client, server)
        except OSError:  # What has arrived of the server's answer is still passed on.
            server.writer.close()

    with suppress(OSError, EOFError):
        async with asyncio.timeout(IDLE_SECONDS) as idle:
            sending = asyncio.create_task(send())
            try:
                await copy(server, client)
                await sending
            finally:
                sending.cancel()
