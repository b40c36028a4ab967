"""A gate whose made-up names lead to the tests' own servers."""

import socket
import ssl
import subprocess
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from byline.sandbox.network import Gate


class Rig:
    def __init__(self, stack, certificate):
        self.listed = ["127.0.0.1", "listed.test"]
        self.asked, self.resolved, self.attempts, self.requests = [], [], [], []
        self.environ, self.addresses = {}, {}
        self.gate = Gate(
            lambda: self.listed, self._ask, self.attempts.append, self._resolve, self.environ
        )
        self.certificate, self.stack = certificate, stack

    async def answer(self, host):
        return host.startswith("approved.")

    async def _ask(self, host):
        self.asked.append(host)
        return await self.answer(host)

    async def _resolve(self, host):
        self.resolved.append(host)
        if host.endswith("missing.test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return self.addresses.get(host, ["127.0.0.1"])

    async def serve(self, handler, tls=False):
        """Returns the port."""

        async def noting(request):
            self.requests.append(request)
            return await handler(request)

        context = None
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, self.certificate.with_name("key.pem"))
        runner = web.ServerRunner(web.Server(noting), shutdown_timeout=0.1)
        await runner.setup()
        self.stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        return runner.addresses[0][1]


async def hello(request):
    return web.Response(text="hello")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
        "-subj /CN=listed.test -addext subjectAltName=DNS:listed.test -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


@pytest.fixture
async def rig(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    async with AsyncExitStack() as stack:
        yield Rig(stack, certificate)
