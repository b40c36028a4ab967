"""The host's end of the serial port to guest.py. The guest is untrusted, so all is bounded."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

from byline.sandbox.backends.vm import guest
from byline.sandbox.network.relay import Stream, opened

Handler = Callable[[Stream], Awaitable[None]]

_MOST_CONNECTIONS = 2 * guest.MOST_CONNECTIONS
_MOST_UNSENT = 2 * _MOST_CONNECTIONS * guest.WINDOW * guest.LARGEST


class GuestProtocolError(Exception):
    """The guest sent a frame that the protocol does not allow."""


class SerialPort:
    """Relays the frames of TCP connections, and returns all other frames from `receive`."""

    def __init__(self, port: Stream, gate: Handler | None) -> None:
        self._port, self._gate = port, gate
        self._connections: dict[int, _Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._numbers = count(1, 2)

    def send(self, kind: int, number: int, body: bytes = b"") -> None:
        if not self._port.writer.is_closing():
            self._port.writer.write(guest.HEAD.pack(kind, number, len(body)) + body)

    async def receive(self) -> tuple[int, int, bytes]:
        while True:
            kind, number, size = guest.HEAD.unpack(await self._read(guest.HEAD.size))
            unsent = self._port.writer.transport.get_write_buffer_size()
            if size > guest.LARGEST or kind > guest.CLOSE or unsent > _MOST_UNSENT:
                raise GuestProtocolError
            body = await self._read(size)
            if kind < guest.OPEN:
                return kind, number, body
            if kind == guest.OPEN:
                self._accept(number)
            elif connection := self._connections.get(number):
                connection.receive(kind, body)

    async def connect(self, port: int, client: Stream) -> None:
        """Joins `client` to a port of the guest's localhost."""
        number = next(self._numbers)
        self._connections[number] = _Connection(self, number)
        self.send(guest.OPEN, number, b"%d" % port)
        await self._relay(number, client)

    async def close(self) -> None:
        self._port.writer.transport.abort()
        for connection in self._connections.values():
            connection.receive(guest.CLOSE, b"")
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _read(self, size: int) -> bytes:
        return await self._port.reader.readexactly(size)

    def _accept(self, number: int) -> None:
        if self._gate is None or number % 2 or number in self._connections:
            raise GuestProtocolError
        if len(self._tasks) >= _MOST_CONNECTIONS:
            return self.send(guest.CLOSE, number)
        self._connections[number] = _Connection(self, number)
        self._tasks.add(task := asyncio.create_task(self._serve(number, self._gate)))
        return task.add_done_callback(self._tasks.discard)

    async def _serve(self, number: int, gate: Handler) -> None:
        async def run_handler(end: socket.socket, handle: Handler) -> None:
            with suppress(OSError, EOFError):
                async with opened(end) as stream:
                    await handle(stream)

        ours, theirs = socket.socketpair()
        async with asyncio.TaskGroup() as both:
            both.create_task(run_handler(theirs, gate))
            both.create_task(run_handler(ours, lambda stream: self._relay(number, stream)))

    async def _relay(self, number: int, local: Stream) -> None:
        try:
            await self._connections[number].relay(local)
        finally:
            del self._connections[number]
            self.send(guest.CLOSE, number)


class _Connection:
    """One relayed connection. It has its own window, so a slow one holds up nothing else."""

    def __init__(self, serial: SerialPort, number: int) -> None:
        self._serial, self._number = serial, number
        self._arrived: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._may_send = asyncio.BoundedSemaphore(guest.WINDOW)
        self._is_closed = False

    def receive(self, kind: int, body: bytes) -> None:
        if self._is_closed:
            return
        if kind == guest.CLOSE:
            self._is_closed = True
            self._arrived.put_nowait(None)
        elif kind == guest.ACK:
            with suppress(ValueError):
                self._may_send.release()
        elif self._arrived.qsize() < guest.WINDOW:
            self._arrived.put_nowait(body)
        else:
            raise GuestProtocolError

    async def relay(self, local: Stream) -> None:
        sending = asyncio.create_task(self._send(local))
        try:
            while data := await self._arrived.get():
                local.writer.write(data)
                await local.writer.drain()
                self._serial.send(guest.ACK, self._number)
            if data is not None:  # The guest has finished sending, but may still be reading.
                local.writer.write_eof()
                closing = asyncio.create_task(self._arrived.get())
                try:
                    await asyncio.wait([sending, closing], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    closing.cancel()
        finally:
            sending.cancel()

    async def _send(self, local: Stream) -> None:
        data = b"."
        while data:
            await self._may_send.acquire()
            try:
                data = await local.reader.read(guest.LARGEST)
            except OSError:
                data = b""
            self._serial.send(guest.DATA, self._number, data)
