import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from byline.interfaces.acp.agent import SessionDefaults, serve
from byline.server.api.client import ApiClient
from tests.interfaces.acp.editor import Editor
from tests.server.hosted import hosted


@pytest.fixture
async def api(byline, model, monkeypatch):
    async with hosted(byline, monkeypatch) as (path, _):
        yield ApiClient(path)


@pytest.fixture
def connect(api, workspace):
    """The adapter in this process, with the SDK's client at the other end of a socket."""

    @asynccontextmanager
    async def start(**defaults):
        ours, theirs = [await asyncio.open_connection(sock=it) for it in socket.socketpair()]
        agent = serve(api.speaking_for("editor"), SessionDefaults(**defaults), *theirs)
        serving = asyncio.create_task(agent)
        try:
            async with Editor(workspace, *ours) as editor:
                yield editor
        finally:
            ours[1].close()
            await serving
            theirs[1].close()

    return start


@pytest.fixture
async def editor(connect):
    async with connect() as connected:
        yield connected
