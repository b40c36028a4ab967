"""What a session would do for a model call, and `post` must too. The servers are on loopback."""

import asyncio
import gzip
import re
import socket
import ssl
from base64 import b64encode
from contextlib import AsyncExitStack, suppress

import aiohttp
import pytest
import trustme
from aiohttp.http import HttpProcessingError

from byline.core.catalog import LaneKind, Model
from byline.core.conversation import ModelError
from byline.llm.providers import Target
from byline.proxy import http_post
from byline.proxy.endpoint import Endpoint
from byline.proxy.upstream import post_whole

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"
KEY = {"authorization": "Bearer key"}
PASSWORD = b"Proxy-Authorization: Basic " + b64encode(b"me:secret")


class Server:
    """Gives its replies in turn, each as soon as it has a request's headers."""

    def __init__(self, replies):
        self.replies, self.heads, self.connections = list(replies), [], 0
        self.hung_up = asyncio.Event()

    async def serve(self, reader, writer):
        self.connections += 1
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                self.heads.append(await reader.readuntil(b"\r\n\r\n"))
                await self.answer(reader, writer)
        writer.close()
        self.hung_up.set()

    async def answer(self, reader, writer):
        writer.write(self.replies.pop(0))
        await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", self.heads[-1])[1]))


class Closing(Server):
    async def answer(self, reader, writer):
        await super().answer(reader, writer)
        writer.write_eof()


class Rig:
    def __init__(self, stack):
        self._stack, self.authority = stack, trustme.CA()

    async def __call__(self, server, host=None):
        """Serves it, with a certificate for `host` if there is one, and gives its address."""
        listening = await asyncio.start_server(
            server.serve, "127.0.0.1", 0, ssl=host and self.certified(host)
        )
        self._stack.callback(listening.close)
        return f"http{'s' if host else ''}://127.0.0.1:{listening.sockets[0].getsockname()[1]}"

    def certified(self, host):
        self.authority.issue_cert(host).configure_cert(
            context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        )
        return context

    async def text(self, url, body=b"{}"):
        with await http_post.post(self.session, url, KEY, body, 30) as response:
            return await response.content.read()


@pytest.fixture
async def rig():
    async with AsyncExitStack() as stack:
        rig, trust = Rig(stack), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        rig.authority.configure_trust(trust)
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust))
        rig.session = await stack.enter_async_context(session)
        stack.callback(http_post._prepared.cache_clear)
        yield rig


async def test_calls_share_a_connection_but_no_headers(rig):
    url = await rig(server := Server([OK, OK]), host="127.0.0.1")
    assert await rig.text(f"{url}/v1/models/m:stream?alt=sse") == b"ok"
    with await http_post.post(rig.session, f"{url}/v1/models/m:stream?alt=sse", {}, b"", 30):
        pass
    first, second = server.heads
    assert first.startswith(b"POST /v1/models/m:stream?alt=sse HTTP/1.1\r\nHost: 127.0.0.1:")
    assert b"user-agent: byline/" in first.lower()
    assert (b"Bearer key" in first, b"Bearer" in second, server.connections) == (True, False, 1)


async def test_a_certificate_for_another_host_gets_no_request(rig):
    url = await rig(server := Server([OK]), host="other.test")
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        await rig.text(url)
    assert server.heads == []


async def test_a_reply_is_decompressed_and_hints_before_it_are_skipped(rig):
    packed = gzip.compress(b"words")
    reply = b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: %d\r\n\r\n" % len(packed)
    url = await rig(server := Server([b"HTTP/1.1 103 Early Hints\r\n\r\n" + reply + packed]))
    assert await rig.text(url) == b"words"
    assert b"gzip" in server.heads[0]


async def test_a_reply_may_end_with_its_connection(rig):
    assert await rig.text(await rig(Closing([b"HTTP/1.0 200 OK\r\n\r\nall"]))) == b"all"


async def test_what_is_not_http_is_an_error(rig):
    with pytest.raises(HttpProcessingError):
        await rig.text(await rig(Server([b"SSH-2.0-OpenSSH\r\n"])))


async def test_a_header_cannot_add_another(rig):
    url = await rig(server := Server([OK]))
    with pytest.raises(ValueError, match="header"):
        await http_post.post(rig.session, url, {"a": "b\r\nc: d"}, b"", 30)
    await server.hung_up.wait()
    assert server.heads == []


async def test_an_unfinished_reply_is_hung_up_on(rig):
    url = await rig(server := Server([OK[:-1], OK]))
    with await http_post.post(rig.session, url, KEY, b"{}", 30):
        pass
    await server.hung_up.wait()
    assert (await rig.text(url), server.connections) == (b"ok", 2)


async def test_a_cancelled_calls_reply_cannot_reach_the_next_call(rig):
    url = await rig(server := Server([OK, b"", OK]))
    await rig.text(url)
    call = asyncio.create_task(rig.text(url))
    while len(server.heads) < 2:
        await asyncio.sleep(0.001)
    call.cancel()
    await server.hung_up.wait()
    assert (await rig.text(url), server.connections) == (b"ok", 2)


async def test_a_refusal_is_heard_though_the_body_was_not_read(rig):
    class Refusing(Server):
        async def answer(self, reader, writer):
            writer.write(b"HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\nno")
            await heard.wait()
            raise ConnectionError

    heard, url = asyncio.Event(), await rig(server := Refusing([]))
    assert [await rig.text(url, bytes(32 * 2**20)), await rig.text(url)] == [b"no", b"no"]
    assert server.connections == 2
    heard.set()


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 413 Too Large\r\ncontent-length: 0\r\n\r\n"])
async def test_the_rest_of_a_body_is_not_sent_once_its_call_is_over(rig, reply):
    class Slow(Server):
        async def answer(self, reader, writer):
            writer.write(reply)
            if not reply:
                call.cancel()
            await asyncio.wait([call])
            received.set_result(len(await reader.read()))

    received, body = asyncio.Future(), bytes(32 * 2**20)
    call = asyncio.create_task(rig.text(await rig(Slow([])), body))
    assert await received < len(body)


async def test_a_web_proxy_gets_the_whole_address_and_its_password(rig, monkeypatch):
    proxy = (await rig(server := Server([OK, OK]))).replace("//", "//me:secret@")
    monkeypatch.setattr(http_post, "web_proxy", lambda _: proxy)
    assert [await rig.text("http://lane.test/v1") for _ in range(2)] == [b"ok", b"ok"]
    for head in server.heads:
        assert head.startswith(b"POST http://lane.test/v1 HTTP/1.1\r\n")
        assert PASSWORD in head


async def test_a_tunnel_keeps_the_key_from_the_proxy_and_its_password_from_the_lane(
    rig, monkeypatch
):
    class Tunnel(Server):
        async def answer(self, reader, writer):
            if len(self.heads) > 1:
                await super().answer(reader, writer)
            else:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await writer.start_tls(rig.certified("lane.test"))

    proxy = (await rig(server := Tunnel([OK, OK]))).replace("//", "//me:secret@")
    monkeypatch.setattr(http_post, "web_proxy", lambda _: proxy)
    assert [await rig.text("https://lane.test/v1") for _ in range(2)] == [b"ok", b"ok"]
    connect, *calls = server.heads
    assert connect.startswith(b"CONNECT lane.test:443 ")
    assert (PASSWORD in connect, b"Bearer" in connect, b"byline/" in connect) == (True, False, True)
    assert [(it[:9], PASSWORD in it, b"Bearer" in it) for it in calls] == [
        (b"POST /v1 ", False, True)
    ] * 2


async def failure_at(rig, url):
    endpoint = Endpoint(url, None, Target("m", "", LaneKind("chat"), Model()))
    with pytest.raises(ModelError) as raised:
        await post_whole(rig.session, endpoint, "/v1", "text/plain", b"", 30)
    return raised.value.failure


@pytest.mark.parametrize(
    "proxy", ["me:secret@127.0.0.1:9", "http://me:secret@127.0.0.1:port", "x://me:secret@127.0.0.1"]
)
async def test_a_wrong_web_proxy_is_named_without_its_password(rig, monkeypatch, proxy):
    monkeypatch.setattr(http_post, "web_proxy", lambda _: proxy)
    message = (await failure_at(rig, "https://lane.test")).message
    assert "the web proxy in the environment is not an address" in message
    assert "secret" not in message


async def test_a_wrong_host_is_not_blamed_on_a_web_proxy(rig, monkeypatch):
    monkeypatch.setattr(http_post, "web_proxy", lambda _: None)
    message = (await failure_at(rig, "http://127.1:9")).message
    assert message == "cannot reach http://127.1:9: 127.1 is not a canonical IPv4 address"


async def test_a_hidden_character_in_a_host_is_shown(rig):
    assert "cannot contain '\\u200b'" in (await failure_at(rig, "http://local\u200bhost:9")).message


async def test_a_web_proxy_that_is_down_is_not_taken_for_the_lane(rig, monkeypatch):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        proxy = f"127.0.0.1:{unserved.getsockname()[1]}"
        monkeypatch.setattr(http_post, "web_proxy", lambda _: f"http://me:secret@{proxy}")
        message = (await failure_at(rig, "https://lane.test")).message
    assert message == f"cannot reach https://lane.test by the web proxy {proxy}: Connection refused"


async def test_headers_that_are_cut_off_are_not_quoted(rig):
    url = await rig(Closing([b"HTTP/1.1 200 OK\r\nset-cookie: secret\r\nserver: a"]))
    assert (await failure_at(rig, url)).message == f"{url} closed the connection"


async def test_an_unknown_status_is_not_taken_for_a_hint(rig):
    url = await rig(Closing([b"HTTP/1.1 099 Odd\r\ncontent-length: 0\r\n\r\n"]))
    assert (await failure_at(rig, url)).status == 99
