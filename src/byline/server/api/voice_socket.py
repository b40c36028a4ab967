"""A call over a WebSocket: the microphone's audio comes in, and the answer's goes out."""

import asyncio
import time
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import msgspec
from aiohttp import WSMsgType, web

from byline.core.errors import BylineError, UsageError, describe
from byline.core.speech import RATE
from byline.server.api import websockets
from byline.server.api.request import ApiRequest
from byline.server.voice import protocol
from byline.server.voice.call import Call

_BURST_SECONDS = 120  # Of audio that may come ahead of the clock, as after a stall in the network.
_GATHER_SECONDS = 0.15
_MOST_UNSENT = 2000

_decoder = msgspec.json.Decoder(protocol.ClientMessage)
_connections: WeakValueDictionary[str, "_Connection"] = WeakValueDictionary()  # By session.


async def serve(request: ApiRequest) -> web.StreamResponse:
    if refusal := websockets.foreign_origin(request):
        return refusal
    info = await request.session()
    runner = await request.manager.own_runner(info)
    socket = await websockets.accept(request, protocol.LONGEST_MESSAGE)
    connection = _Connection(socket, request.http.transport)
    if earlier := _connections.get(info.id):
        earlier.end(BylineError("This call has moved to another device or tab."))
    _connections[info.id] = connection
    call = Call(request.manager, info, request.manager.services.proxy, connection.send)
    runner.camera = call.camera
    try:
        await connection.run(call)
    finally:
        if runner.camera is call.camera:
            runner.camera = None
    await socket.close()
    return socket


class _Connection:
    def __init__(self, socket: web.WebSocketResponse, transport: asyncio.Transport | None) -> None:
        self._socket, self._transport = socket, transport
        self._unsent: asyncio.Queue[protocol.ServerMessage | bytes] = asyncio.Queue()
        self._ending: asyncio.Future[BylineError] = asyncio.get_running_loop().create_future()

    def send(self, message: protocol.ServerMessage | bytes) -> None:
        self._unsent.put_nowait(message)
        if self._unsent.qsize() > _MOST_UNSENT:
            self.end(BylineError("The client has stopped reading."))

    def end(self, reason: BylineError) -> None:
        if not self._ending.done():
            self._ending.set_result(reason)

    async def run(self, call: Call) -> None:
        tasks = [
            asyncio.create_task(it) for it in (_converse(call), self._read(call), self._write())
        ]
        try:
            waited: list[asyncio.Future[Any]] = [self._ending, *tasks]
            ended, _ = await asyncio.wait(waited, return_when=asyncio.FIRST_COMPLETED)
            if reason := ended.pop().result():
                raise reason
        except ConnectionError:
            pass
        except (BylineError, OSError) as error:
            tasks[-1].cancel()
            with suppress(ConnectionError, TimeoutError):
                await asyncio.wait_for(self._tell(protocol.Problem(describe(error), fatal=True)), 1)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _read(self, call: Call) -> None:
        credit, counted = float(_BURST_SECONDS), time.monotonic()
        async for message in self._socket:
            if message.type is WSMsgType.BINARY:
                now = time.monotonic()
                credit = min(credit + 2 * (now - counted), _BURST_SECONDS)
                credit, counted = credit - len(message.data) / 2 / RATE, now
                _check_audio(message.data, credit)
                call.feed(message.data)
                if call.is_idle:
                    self._read_later()
            elif message.type is WSMsgType.TEXT:
                try:
                    call.receive(_decoder.decode(message.data))
                except (ValueError, RecursionError) as error:
                    self.send(protocol.Problem(f"The message is wrong: {str(error)[:200]}"))

    def _read_later(self) -> None:
        """Waking for each chunk is most of what silence costs, so several are left to gather."""
        if self._transport and self._transport.is_reading():
            self._transport.pause_reading()
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._transport.resume_reading)

    async def _write(self) -> None:
        while True:
            await self._tell(await self._unsent.get())

    async def _tell(self, message: protocol.ServerMessage | bytes) -> None:
        if isinstance(message, bytes):
            await self._socket.send_bytes(message)
        else:
            await self._socket.send_str(msgspec.json.encode(message).decode())


async def _converse(call: Call) -> None:
    from byline.server.voice.listener import open_listener

    await call.run(open_listener)
    raise BylineError("The call fell behind its conversation. Begin it again.")


def _check_audio(data: bytes, credit: float) -> None:
    if len(data) % 2 or data.startswith((b"RIFF", b"OggS", b"\x1aE\xdf\xa3")):
        raise UsageError("Audio must be bare 16-bit samples, mono at 16 kHz, and no file or codec.")
    if credit < 0:
        raise UsageError("Audio is coming much faster than it can be spoken.")
