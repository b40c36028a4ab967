import json
import os
import subprocess
import sys

import pytest

from byline.agent.mcp import Connectors, ConnectorSandbox
from byline.agent.mcp.access import Access
from byline.core.config import Settings
from byline.core.config.settings import NetworkSettings
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from tests.support import ROOT

SERVER = [sys.executable, str(ROOT / "tests/agent/mcp/server.py")]


class Rig:
    """Connectors in real bubblewrap, used as the agent uses them."""

    def __init__(self, access, sandbox):
        self.access, self.home, self.sandbox, self.warnings = access, access.home, sandbox, []
        self.connectors = Connectors(access, self.warnings.append)

    @staticmethod
    def local(**env):
        return {"command": SERVER[0], "args": SERVER[1:], "env": env, "cwd": "."}

    def configure(self, **servers):
        (self.home.root / "mcp.json").write_text(json.dumps({"mcpServers": servers}))

    async def tools(self, **options):
        found = await self.connectors.tools(self.sandbox, **options)
        return {tool.offered.name: tool for tool in found}

    async def call(self, name, seconds=60, **arguments):
        tools = await self.tools()
        assert name in tools, self.warnings
        given = self.connectors.check(tools[name], json.dumps(arguments))
        return await self.connectors.call(tools[name], given, self.sandbox, seconds)

    async def shell(self, command):
        return (await self.call("t__shell", command=command)).text


@pytest.fixture
async def access(home):
    with Database(home.database) as database, AsyncStore(database) as store:
        yield Access(home, Settings(), store)


@pytest.fixture
async def rig(access, home, workspace, backend):
    rig = Rig(access, ConnectorSandbox(backend.program, workspace, (home.root,), ()))
    yield rig
    await rig.connectors.close()


@pytest.fixture
def serve():
    """Starts the server over HTTP, and returns its process, which has a `url`."""
    started = []

    def start(*arguments, **env):
        process = subprocess.Popen(
            [*SERVER, *arguments], env=os.environ | env, stdout=subprocess.PIPE, text=True
        )
        started.append(process)
        process.url = process.stdout.readline().strip()
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def running_protected():
    from tests.agent.mcp.protected import Protected

    with Protected().running() as server:
        yield server


@pytest.fixture
def protected(running_protected, access):
    running_protected.reset()
    access.settings = Settings(network=NetworkSettings(allow=(running_protected.issuer_host,)))
    return running_protected


@pytest.fixture
async def remote(access):
    """For servers with a URL, which need no sandbox."""
    rig = Rig(access, None)
    yield rig
    await rig.connectors.close()
