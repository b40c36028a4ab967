"""The agent's development servers: finding them in its sandbox, and relaying a preview to one."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from byline.agent.tools.processes import ProcessTools
from byline.interfaces.web import confinement, downloads
from byline.interfaces.web.pages import render
from byline.sandbox.backends.base import Network
from byline.server.sessions.manager import SessionManager
from byline.store.sessions.records import SessionInfo

_PROBE_SECONDS, _PROBE_WAIT_SECONDS = 60, 2  # A first page may have to be compiled.
_MOST_PORTS = 16
_LONGEST_MESSAGE = 32 * 2**20
_PAGE_START = 2048
_NOT_FORWARDED = re.compile(
    r"host|connection|upgrade|keep-alive|te|transfer-encoding|expect|accept-encoding"
    r"|if-none-match|if-modified-since|sec-websocket-.*"
)
_OWN_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_UNREACHABLE = (aiohttp.ClientError, OSError)

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


def is_navigation(request: web.Request) -> bool:
    return request.headers.get("sec-fetch-dest") in ("iframe", "frame")


class Servers:
    """Knows which ports of each session's sandbox serve pages."""

    def __init__(self, manager: SessionManager) -> None:
        self._manager = manager
        # By session, then by port and the processes that were running when it was tried.
        self._probes: dict[str, dict[tuple[int, ...], asyncio.Task[bool]]] = {}

    async def ports(self, info: SessionInfo) -> list[int]:
        """Those that the agent named come first."""
        runner = self._manager.runners.get(info.id)
        runtime = runner.runtime if runner else None
        if not (runtime and runtime.network and runtime.is_busy):
            self._probes.pop(info.id, None)
            return []
        alive = runtime.get(ProcessTools).processes.alive
        named = [it.port for it in alive.values() if it.port]
        listening = runtime.network.listening() if alive else set()
        ports = sorted(listening or set(named), key=lambda it: (it not in named, it))[:_MOST_PORTS]
        # A server that was found stays so, while another process starts or ends.
        known = self._probes.get(info.id, {})
        found = {key[0]: it for key, it in known.items() if it.done() and it.result()}
        probes = self._probes[info.id] = {}
        for port in ports:
            key = (port, bool(listening), *alive)
            probe = found.get(port) or known.get(key)
            probes[key] = probe or asyncio.create_task(Server(runtime.network, port).has_page())
        if probes:
            await asyncio.wait(probes.values(), timeout=_PROBE_WAIT_SECONDS)
        return [key[0] for key, it in probes.items() if it.done() and it.result()]

    def at(self, session: str, port: int) -> "Server":
        runner = self._manager.runners.get(session)
        if not (runner and runner.runtime and runner.runtime.network) or runner.runtime.private:
            raise ConnectionRefusedError
        return Server(runner.runtime.network, port)

    async def close(self) -> None:
        probes = [it for known in self._probes.values() for it in known.values() if it.cancel()]
        await asyncio.gather(*probes, return_exceptions=True)


class Server:
    """One port of a sandbox's localhost. Its methods raise OSError if nothing answers there."""

    def __init__(self, network: Network, port: int) -> None:
        self._network, self._port = network, port
        self._origin = f"http://localhost:{port}"

    async def has_page(self) -> bool:
        """Not so for a database or an API. A page that reports a fault counts."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PROBE_SECONDS), self._client() as client:
                while True:
                    with suppress(*_UNREACHABLE):  # It may not be ready yet.
                        return await self._probe(client)
                    await asyncio.sleep(1)
        return False

    async def relay(self, request: web.Request, policy: Mapping[str, str]) -> web.StreamResponse:
        async with self._client() as client:
            try:
                reply = await client.request(
                    request.method,
                    self._address(request),
                    headers=self._headers(request),
                    data=request.content if request.body_exists else None,
                    allow_redirects=False,
                )
                is_page = is_navigation(request) and _is_plain_page(reply)
                start = confinement.with_script(await _start_of(reply)) if is_page else b""
            except aiohttp.ClientError as error:
                raise ConnectionError from error
            passed = [it for it in reply.headers.items() if confinement.is_passed_on(it[0])]
            response = web.StreamResponse(status=reply.status, headers=[*passed, *policy.items()])
            if location := reply.headers.get("location"):
                if not (inside := self._inside(location, request)):
                    return _leaving(location, policy)
                response.headers["location"] = inside
            if is_navigation(request) and reply.content_type == "application/pdf":
                response.headers["content-disposition"] = "attachment"
            try:
                await response.prepare(request)
                await response.write(start)
                async for piece in reply.content.iter_any():
                    await response.write(piece)
            except _UNREACHABLE:
                downloads.break_off(request)
            return response

    async def relay_socket(self, request: web.Request) -> web.StreamResponse:
        offered = request.headers.get("sec-websocket-protocol", "").replace(",", " ").split()
        async with self._client() as client:
            try:
                server = await client.ws_connect(
                    self._address(request),
                    headers=self._headers(request),
                    protocols=offered,
                    max_msg_size=_LONGEST_MESSAGE,
                )
            except aiohttp.ClientError as error:
                raise ConnectionError from error
            chosen = [server.protocol] if server.protocol else []
            browser = web.WebSocketResponse(
                protocols=chosen, max_msg_size=_LONGEST_MESSAGE, compress=False
            )
            async with server:
                await browser.prepare(request)
                await asyncio.gather(_copy(browser, server), _copy(server, browser))
            return browser

    async def _probe(self, client: aiohttp.ClientSession) -> bool:
        asking = client.get(self._origin, headers={"accept": "text/html"}, allow_redirects=False)
        try:
            async with asking as reply:
                is_page = reply.content_type == "text/html" and not 400 <= reply.status < 500
                return is_page or 300 <= reply.status < 400
        except aiohttp.ClientResponseError:  # It does not speak HTTP.
            return False

    def _client(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=_SandboxConnector(self._network, self._port),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("accept-encoding", "content-type"),
            max_field_size=2**16,
        )

    def _address(self, request: web.Request) -> URL:
        return URL(self._origin + request.rel_url.raw_path_qs, encoded=True)

    def _headers(self, request: web.Request) -> list[tuple[str, str]]:
        """As if the browser were in the sandbox, since servers refuse other hosts and origins."""
        own = (f"http://{request.host}", f"https://{request.host}", "null")
        return [
            (name, self._origin if name.lower() == "origin" and value in own else value)
            for name, value in request.headers.items()
            if not _NOT_FORWARDED.fullmatch(name.lower())
        ]

    def _inside(self, location: str, request: web.Request) -> str | None:
        """Where a redirect leads in the preview. A download would follow one to any host."""
        with suppress(ValueError):
            url = self._address(request).join(URL(location))
            if url.scheme == "http" and url.host in _OWN_HOSTS and url.port == self._port:
                return "/" + str(url.relative()).lstrip("/\\")
        return None


class _SandboxConnector(aiohttp.BaseConnector):
    """Whatever a request's address, it goes to one port of the sandbox."""

    def __init__(self, network: Network, port: int) -> None:
        super().__init__(force_close=True)
        self._network, self._port = network, port

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        connection = await self._network.connect(self._port)
        return (await self._loop.create_connection(self._factory, sock=connection))[1]


def _is_plain_page(reply: aiohttp.ClientResponse) -> bool:
    is_download = reply.headers.get("content-disposition", "").startswith("attachment")
    is_html = reply.content_type == "text/html" and "content-encoding" not in reply.headers
    return is_html and not is_download and reply.status not in (204, 205, 206, 304)


async def _start_of(reply: aiohttp.ClientResponse) -> bytes:
    start = b""
    while len(start) < _PAGE_START and b"<body" not in start:
        if not (piece := await reply.content.readany()):
            break
        start += piece
    return start


def _leaving(location: str, policy: Mapping[str, str]) -> web.Response:
    page = render("preview_error.html", text="This page leads out of the preview.", to=location)
    body = confinement.with_script(page.encode())
    return web.Response(status=502, body=body, content_type="text/html", headers=policy)


async def _copy(source: Socket, sink: Socket) -> None:
    with suppress(*_UNREACHABLE):
        async for message in source:
            if message.type is aiohttp.WSMsgType.TEXT:
                await sink.send_str(message.data)
            elif message.type is aiohttp.WSMsgType.BINARY:
                await sink.send_bytes(message.data)
    await sink.close()
