"""The gate behind a company's proxy, which here is a strict one on loopback."""

import asyncio
import base64
import socket
from functools import partial

import pytest
from aiohttp import web

from byline.core.errors import BylineError
from byline.sandbox.network import Refused, fetch, proxying
from byline.sandbox.network.client import client_through
from byline.sandbox.network.relay import Listener, opened, served, splice
from byline.sandbox.network.upstream import proxy_for
from tests.sandbox.network.rig import hello

LOGIN = b"Proxy-Authorization: Basic " + base64.b64encode(b"ada:p@ss")


class CompanyProxy:
    """It wants a login, tunnels only to port 443, and finds every host at one loopback port."""

    def __init__(self):
        self.requests, self.server_port = [], 0

    async def serve(self, client):
        head = await client.reader.readuntil(b"\r\n\r\n")
        start, *headers = head.splitlines()
        self.requests.append(start.decode())
        method, target, _ = start.split()
        if LOGIN not in headers:
            return client.writer.write(b"HTTP/1.1 407 Sign in\r\n\r\n")
        if not (target.endswith(b":443") if method == b"CONNECT" else target.startswith(b"http:")):
            return client.writer.write(b"HTTP/1.1 403 Denied\r\n\r\n")
        if target.endswith(b"/blocked"):
            return client.writer.write(b"HTTP/1.1 403 Denied\r\n\r\n" + head)
        async with opened(socket.create_connection(("127.0.0.1", self.server_port))) as server:
            if method == b"CONNECT":
                client.writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.writer.write(head.replace(LOGIN + b"\r\n", b""))
            return await splice(client, server)


@pytest.fixture
async def company(rig):
    proxy = CompanyProxy()
    listener = Listener(socket.create_server(("127.0.0.1", 0)), proxy.serve)
    rig.stack.push_async_callback(listener.close)
    address = f"http://ada:p%40ss@127.0.0.1:{listener.port}"
    rig.environ.update(HTTPS_PROXY=address, http_proxy=address)
    return proxy


async def test_a_secure_page_comes_through_a_tunnel(rig, company):
    company.server_port = await rig.serve(hello, tls=True)
    assert (await fetch("https://listed.test", rig.gate)).text == "hello"
    assert company.requests == ["CONNECT listed.test:443 HTTP/1.1"]
    assert rig.attempts[0].reason == "listed, through the upstream proxy"


async def test_a_plain_page_comes_where_no_tunnel_is_allowed_and_no_name_resolves(rig, company):
    company.server_port = await rig.serve(hello)
    assert (await fetch("http://approved.missing.test/a", rig.gate)).text == "hello"
    assert company.requests[-1] == "GET http://approved.missing.test/a HTTP/1.1"


async def test_the_proxy_opens_no_way_to_a_private_address(rig, company):
    rig.listed = ["*"]
    rig.addresses["inner.test"] = ["127.0.0.1"]
    for host in ("inner.test", "127.0.0.1", "missing.test"):
        with pytest.raises(Refused):
            await rig.gate.connect(host, 443)
    assert company.requests == []


async def test_a_command_gets_neither_the_login_nor_a_second_request(rig, company):
    async with opened(served(partial(proxying.serve, rig.gate))) as gate:
        request = "GET http://{}/blocked HTTP/1.1\r\nHost: x\r\n\r\n"
        gate.writer.write((request.format("listed.test") + request.format("other.test")).encode())
        reply = await asyncio.wait_for(gate.reader.read(), 10)
    assert reply.startswith(b"HTTP/1.1 403") and LOGIN not in reply
    assert not any("other.test" in it for it in company.requests)


async def test_a_refused_login_is_explained_and_not_repeated(rig, company):
    rig.environ["HTTPS_PROXY"] = rig.environ["HTTPS_PROXY"].replace("p%40ss", "hunter2")
    with pytest.raises(BylineError, match="user name and password") as raised:
        await fetch("https://listed.test", rig.gate)
    assert "hunter2" not in f"{raised.value}{rig.attempts}"


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [
        ("corp.test", True), ("a.corp.test", True), ("notcorp.test", False), ("10.1.2.3", True),
        ("11.1.2.3", False), ("one.test", False), ("two.test", True), ("localhost", True),
    ],
)  # fmt: skip
def test_no_proxy_names_hosts_domains_ranges_and_ports(host, is_direct):
    environ = {
        "https_proxy": "p.test:3128",
        "NO_PROXY": ".corp.test, 10.0.0.0/8,one.test:80,two.test:443",
    }
    assert (proxy_for(host, 443, False, environ) is None) == is_direct


async def test_bylines_own_client_posts_to_a_plain_address(rig, company):
    async def echo(request):
        return web.Response(body=await request.read())

    company.server_port = await rig.serve(echo)
    async with client_through(rig.gate) as http:
        assert (await http.post("http://listed.test/a?b", content="hello")).text == "hello"
    assert company.requests == ["POST http://listed.test/a?b HTTP/1.1"]
