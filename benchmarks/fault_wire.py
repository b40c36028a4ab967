"""The two ends of the fault run: an upstream that fails at random, and a client.

Both speak HTTP/1.1 on bare sockets, since a library's would cost as much as the proxy under test.
"""

import asyncio
import json
import random
import re
from array import array
from contextlib import suppress
from typing import Any

from benchmarks.proxy_rig import PATHS, chat_chunk, chat_reply, frame

WORDS = ("The", " whole", " answer", " END")
FAULTS = {"none": 70, "status": 8, "event": 5, "cut": 8, "stall": 3, "mute": 2, "garbage": 4}
GONE = (OSError, asyncio.IncompleteReadError)

_WHEEL = [fault for fault, share in FAULTS.items() for _ in range(share)]
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_NUMBER, _STREAMS = re.compile(rb"call-(\d+)"), re.compile(rb'"stream": ?true')
_WHOLE = json.dumps(chat_reply("".join(WORDS))).encode()
_PIECES = {
    True: [*map(chat_chunk, WORDS), chat_chunk("", "stop") + b"data: [DONE]\n\n"],
    False: [_WHOLE[n : n + 60] for n in range(0, len(_WHOLE), 60)],
}
_LAST_WORDS = {"event": frame({"error": {"message": "Overloaded"}}), "garbage": b"data: {\xff"}
_OK = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
_NO = b'{"error": {"message": "No"}}'
_REFUSAL = b"HTTP/1.1 %d No\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class Upstream:
    """Counts the requests for each call. A call's faults follow from the seed and its number."""

    def __init__(self, calls: int, seed: int) -> None:
        self.seen, self._seed = array("H", [0]) * calls, seed
        self._connections: set[asyncio.Task[Any]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._connections.discard)

    async def finish(self) -> None:
        """Once the proxies are gone, so that every request which they sent is counted."""
        await asyncio.gather(*self._connections)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(*GONE):
            while await self._answer(reader, writer):
                pass
        writer.transport.abort()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Whether the connection can take another request."""
        asked = await _body(reader, await reader.readuntil(b"\r\n\r\n"))
        found = _NUMBER.search(asked)
        assert found, asked
        self.seen[number := int(found[1])] += 1
        chance = random.Random(hash((self._seed, number, self.seen[number])))
        fault, pieces = chance.choice(_WHEEL), _PIECES[bool(_STREAMS.search(asked))]
        if fault == "status":
            _write(writer, _REFUSAL % (chance.choice([400, 429, 500, 529]), len(_NO), _NO))
            return True
        if fault != "mute":
            _write(writer, _OK)
            for piece in pieces if fault == "none" else pieces[: chance.randrange(len(WORDS))]:
                _write(writer, _chunk(piece))
                await asyncio.sleep(0.002)
        if fault in ("mute", "stall"):
            await reader.read()  # Until the proxy gives up.
            return False
        if fault == "cut" and chance.random() < 0.5:
            return False  # Otherwise it ends in good order, but early.
        _write(writer, (_chunk(_LAST_WORDS[fault]) if fault in _LAST_WORDS else b"") + _chunk(b""))
        return True


class Client:
    """One caller's connection to one proxy, which is kept between calls."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post(self, dialect: str, session: str, body: str) -> tuple[int, str]:
        if self._streams is None or self._streams[0].at_eof():
            self.close()
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        request = (
            f"POST {PATHS[dialect]} HTTP/1.1\r\nhost: 127.0.0.1\r\nx-api-key: {self._token}\r\n"
            f"x-byline-session: {session}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\n\r\n{body}"
        )
        try:
            _write(writer, request.encode())
            head = await reader.readuntil(b"\r\n\r\n")
            return int(head[9:12]), (await _body(reader, head)).decode()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None


async def _body(reader: asyncio.StreamReader, head: bytes) -> bytes:
    if length := _LENGTH.search(head):
        return await reader.readexactly(int(length[1]))
    body = b""
    while True:
        size = int(await reader.readuntil(b"\r\n"), 16)
        body += (await reader.readexactly(size + 2))[:-2]
        if not size:
            return body


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _write(writer: asyncio.StreamWriter, data: bytes) -> None:
    if writer.is_closing():
        raise ConnectionResetError
    writer.write(data)
