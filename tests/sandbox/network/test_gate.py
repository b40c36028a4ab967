import asyncio
import socket
from functools import partial

import pytest
from aiohttp import web

from byline.core.errors import BylineError
from byline.sandbox.network import Gate, NetworkAttempt, Refused, proxying, relay
from tests.sandbox.network.rig import hello


@pytest.fixture
async def proxy(rig):
    listener = relay.Listener(
        socket.create_server(("127.0.0.1", 0)), partial(proxying.serve, rig.gate)
    )
    yield listener
    await listener.close()


async def exchange(proxy, text):
    async with relay.opened(socket.create_connection(("127.0.0.1", proxy.port))) as stream:
        stream.writer.write(text.encode())
        return (await stream.reader.read()).decode()


async def test_a_name_that_is_refused_is_never_resolved(rig):
    with pytest.raises(Refused, match=r'list "secret.test" under \[network\] allow in config.toml'):
        await rig.gate.connect("Secret.test.", 443)
    assert (rig.asked, rig.resolved) == (["secret.test"], [])
    assert [(v.host, v.address, v.allowed) for v in rig.attempts] == [("secret.test", None, False)]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
async def test_the_user_is_not_asked_about_a_host_that_no_answer_could_allow(rig, host):
    port, rig.listed = await rig.serve(hello), []
    with pytest.raises(Refused, match="not a public address"):
        await rig.gate.connect(host, port)
    assert (rig.asked, rig.resolved) == ([], [])
    assert [(it.address, it.allowed) for it in rig.attempts] == [("127.0.0.1", False)]
    rig.listed = [host]
    (await rig.gate.connect(host, port)).close()


@pytest.mark.parametrize("host", ["printer.local", "nas", "wiki.corp"])
async def test_a_local_name_is_asked_about_only_if_a_yes_could_open_it(rig, host):
    port, rig.listed = await rig.serve(hello), ["listed.test"]
    assert rig.gate.question_about(host, port) is None
    with pytest.raises(Refused, match="a name on a local network"):
        await rig.gate.connect(host, port)
    assert (rig.asked, rig.resolved, rig.attempts[0].needs_listing) == ([], [], True)
    rig.listed = ["127.0.0.0/8"]
    assert rig.gate.question_about(host, port)
    rig.listed = [f"{host}:{port}"]
    (await rig.gate.connect(host, port)).close()


async def test_only_a_private_address_needs_listing_after_a_question(rig):
    port, rig.listed = await rig.serve(hello), []
    for host in ("approved.test", "denied.test"):
        with pytest.raises(Refused):
            await rig.gate.connect(host, port)
    assert [it.needs_listing for it in rig.attempts] == [True, False]


async def test_each_connection_is_resolved_once_asked_about_unless_listed_and_logged(rig):
    port = await rig.serve(hello)
    names = ["listed.test", "approved.test", "approved.test"]
    for name in names:
        (await rig.gate.connect(name, port)).close()
    assert rig.resolved == names
    assert rig.asked == [f"approved.test:{port}"] * 2
    assert rig.attempts == [
        NetworkAttempt(n, port, "127.0.0.1", True, n.split(".")[0]) for n in names
    ]


async def test_connections_share_a_question_until_the_last_has_left(rig):
    port, answer = await rig.serve(hello), asyncio.Future()
    rig.answer = lambda host: answer
    first, *rest = [asyncio.create_task(rig.gate.connect("a.test", port)) for _ in range(3)]
    await asyncio.sleep(0.01)
    first.cancel()
    before = rig.gate.clock()
    await asyncio.sleep(0.01)
    assert rig.gate.clock() == before
    answer.set_result(True)
    for connection in await asyncio.gather(*rest):
        connection.close()
    assert len(rig.asked) == 1
    assert [attempt.allowed for attempt in rig.attempts] == [False, True, True]
    assert rig.gate.clock() > before

    answer = asyncio.Future()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(rig.gate.connect("a.test", port), 0.01)
    await asyncio.sleep(0)
    assert answer.cancelled()


async def test_the_next_address_is_tried_when_one_fails(rig):
    async def resolve(host):
        return ["127.0.0.3", "127.0.0.1"]

    port = await rig.serve(hello)
    gate = Gate(lambda: ["a.test"], None, rig.attempts.append, resolve)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.3", port))
        (await gate.connect("a.test", port)).close()
    assert [attempt.address for attempt in rig.attempts] == ["127.0.0.1"]


async def test_a_host_that_cannot_be_reached_is_told_apart_from_a_refusal(rig, proxy):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(BylineError, match="could not be reached: Connection refused"):
            await rig.gate.connect("listed.test", deaf.getsockname()[1])
    reply = await exchange(proxy, "CONNECT approved.missing.test:443 HTTP/1.1\r\n\r\n")
    assert reply.startswith("HTTP/1.1 502") and "not known" in reply
    assert [attempt.allowed and "unreachable" in attempt.reason for attempt in rig.attempts] == [
        True
    ] * 2


async def test_plain_http_goes_to_the_host_that_was_checked(rig, proxy):
    async def echo(request):
        return web.Response(body=await request.read())

    port = await rig.serve(echo)
    reply = await exchange(
        proxy,
        f"POST http://listed.test:{port}?a=1 HTTP/1.1\r\nHost: other.test\r\nContent-Length: 4\r\n"
        "Expect: 100-continue\r\nProxy-Authorization: x\r\n\r\nbody",
    )
    assert reply.endswith("\r\n\r\nbody")
    (request,) = rig.requests
    assert (request.raw_path, request.host) == ("/?a=1", f"listed.test:{port}")
    assert "Proxy-Authorization" not in request.headers


async def test_raw_utf8_in_an_address_as_curl_sends_it_reaches_the_server(rig, proxy):
    port = await rig.serve(hello)
    reply = await exchange(proxy, f"GET http://listed.test:{port}/à?q=é HTTP/1.1\r\n\r\n")
    assert reply.endswith("hello")
    assert (rig.requests[0].path, rig.requests[0].query["q"]) == ("/à", "é")


async def test_a_kept_connection_cannot_reach_a_second_host(rig, proxy):
    async def keep_alive(stream):
        await stream.reader.readuntil(b"\r\n\r\n")
        stream.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        stream.writer.write(b"HTTP/1.1 204 OK\r\nConnection: keep-alive\r\n\r\n")

    first = relay.Listener(socket.create_server(("127.0.0.1", 0)), keep_alive)
    rig.stack.push_async_callback(first.close)
    second = await rig.serve(hello)
    reply = await exchange(
        proxy,
        f"GET http://listed.test:{first.port}/ HTTP/1.1\r\n\r\n"
        f"GET http://other.test:{second}/ HTTP/1.1\r\n\r\n",
    )
    assert reply == "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 OK\r\nConnection: close\r\n\r\n"
    assert not rig.requests


GET = "GET http://a.test/ HTTP/1.1"
MALFORMED = {
    "no host in the address": "GET / HTTP/1.1",
    "another scheme": "GET ftp://a.test/ HTTP/1.1",
    "port zero": "CONNECT a.test:0 HTTP/1.1",
    "TLS": "\x16\x03",
    "an empty first line": f"\r\n{GET}",
    "another version": "GET http://a.test/ HTTP/2.0",
    "a method in lower case": "connect a.test:443 HTTP/1.1",
    "a space in the address": "GET http://a.test/ b HTTP/1.1",
    "a huge head": GET + "\r\nA: b" * 11_000,
    "two hosts": f"{GET}\r\nHost: a.test\r\nHost: b.test",
    "two lengths": f"{GET}\r\nContent-Length: 1\r\nContent-Length: 2",
    "a header hidden behind a carriage return": f"{GET}\r\nA: b\rHost: b.test",
    "a header folded into the first line": f"{GET}\r\n .b.test",
    "a space before a colon": f"{GET}\r\nContent-Length : 1",
}


@pytest.mark.parametrize("head", MALFORMED.values(), ids=MALFORMED)
async def test_a_malformed_request_goes_nowhere(rig, proxy, head):
    assert (await exchange(proxy, f"{head}\r\n\r\n")).startswith("HTTP/1.1 400")
    assert not rig.asked


@pytest.mark.slow
async def test_silent_connections_are_bounded_in_number_and_time(rig, proxy, monkeypatch):
    monkeypatch.setattr(relay, "MOST_CONNECTIONS", 1)
    monkeypatch.setattr(relay, "IDLE_SECONDS", 0.1)
    monkeypatch.setattr(proxying, "_HEAD_SECONDS", 0.3)
    tunnel = f"CONNECT listed.test:{await rig.serve(hello)} HTTP/1.1\r\n\r\n"
    with socket.create_connection(("127.0.0.1", proxy.port)) as silent:
        assert (await exchange(proxy, tunnel)).startswith("HTTP/1.1 200")
        assert silent.recv(1, socket.MSG_DONTWAIT) == b""  # It had to go first.
