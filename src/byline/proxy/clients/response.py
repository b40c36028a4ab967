"""The HTTP reply to a client. Its status and headers wait until there is something to send."""

import asyncio
import math
import time

import msgspec
from aiohttp import web

from byline.core.conversation import Failure
from byline.llm.compat import CLIENT_DIALECTS, ClientDialect

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


class _StreamResponse(web.StreamResponse):
    _send_headers_immediately = False  # They leave with the first events, in one system call.


class ClientResponse:
    """The HTTP response to a client, which begins only at the first write."""

    def __init__(self, request: web.Request) -> None:
        self.headers: dict[str, str] = {}
        self.stream: web.StreamResponse | None = None
        self.last_write = time.monotonic()
        self._request = request
        self._preparing = asyncio.Lock()
        self._prepared: web.StreamResponse | None = None

    async def write(self, data: bytes) -> None:
        """Waits while the client is behind."""
        if data:
            stream = self._prepared or await self._prepare()
            await stream.write(data)
            self.last_write = time.monotonic()

    async def end(self, data: bytes) -> None:
        """The last write, which takes the end of the stream with it."""
        stream = self._prepared or await self._prepare()
        await stream.write_eof(data)

    async def _prepare(self) -> web.StreamResponse:
        async with self._preparing:  # A keep-alive may get here at the same moment.
            if self.stream is None:
                self.stream = _StreamResponse(headers=self.headers | _STREAM_HEADERS)
                await self.stream.prepare(self._request)
        self._prepared = self.stream
        return self.stream

    def whole(self, body: bytes, status: int = 200) -> web.Response:
        return web.Response(
            body=body, status=status, headers=self.headers, content_type="application/json"
        )

    def refuse(self, failure: Failure) -> web.Response:
        """For a request that has not been read, in the dialect that it seems to be in."""
        path, headers = self._request.path, self._request.headers
        anthropic = path.startswith("/v1/messages") or "anthropic-version" in headers
        return self.error(CLIENT_DIALECTS["messages" if anthropic else "chat"], failure)

    def error(self, dialect: ClientDialect, failure: Failure) -> web.Response:
        status, body = dialect.error(failure)
        if failure.retry_after is not None:
            self.headers["retry-after"] = str(math.ceil(failure.retry_after))
        if failure.kind in ("quota", "budget"):  # The SDKs would retry a 429.
            self.headers["x-should-retry"] = "false"
        return self.whole(msgspec.json.encode(body), status)
