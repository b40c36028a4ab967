"""MCP's own auth scenarios. Its runner starts a command for each, which only relays to this test.

The test then does what a user would, with the functions that the command line and the page call.
"""

import asyncio
import json
import os
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from byline.agent.mcp import manage
from byline.agent.mcp.access import Access
from byline.core.config import Home, Settings
from byline.core.config.settings import NetworkSettings
from byline.core.errors import BylineError
from tests.agent.mcp.conftest import Rig
from tests.agent.mcp.protected import agree
from tests.proxy import real_clients

pytestmark = pytest.mark.slow

RELAY = """#!/bin/sh
exec curl -fsS --noproxy '*' -G {address} --data-urlencode "url=$1" \\
  --data-urlencode "name=$MCP_CONFORMANCE_SCENARIO" \\
  --data-urlencode "given=$MCP_CONFORMANCE_CONTEXT"
"""
METADATA_URL = "https://conformance-test.local/client-metadata.json"  # Named, and never fetched.


async def use(access, url, given):
    """Signs in whenever Byline says to, up to three times."""
    client = {key: given.get(key, "") for key in ("client_id", "client_secret")}
    new = manage.NewConnector("t", url, client_metadata_url=METADATA_URL, **client)
    await manage.add_connector(access, new)
    rig = Rig(access, None)
    try:
        for _ in range(3):
            try:
                for tool in await manage.check_connector(access, "t"):
                    await rig.connectors.call(tool, {}, None, 30)
                return
            except BylineError as error:
                if "connectors login" not in str(error):
                    raise
            address = await manage.begin_sign_in(access, "t", "http://127.0.0.1:8719/callback")
            await manage.finish_sign_in(access, await asyncio.to_thread(agree, address))
    finally:
        await rig.connectors.close()


@pytest.mark.parametrize(("suite", "count"), [("auth", 14), ("backcompat", 2)])
async def test_the_scenarios_pass(access, cache, tmp_path, suite, count):
    async def scenario(request):
        root = tmp_path / request.query["name"]
        root.mkdir(parents=True)
        settings = Settings(network=NetworkSettings(allow=("localhost",)))
        own = Access(Home(root, access.home.cache), settings, access.store)
        await use(own, request.query["url"], json.loads(request.query["given"] or "{}"))
        return web.Response()

    programs = real_clients.install(cache, Path(__file__).with_name("npm"), "mcp-conformance")
    app, relay = web.Application(), tmp_path / "relay"
    app.router.add_get("/", scenario)
    async with TestServer(app) as server:
        relay.write_text(RELAY.format(address=server.make_url("/")))
        runner = await asyncio.create_subprocess_exec(
            *(programs[0] / "conformance", "client", "--suite", suite),
            *("--command", f"sh {relay}", "--timeout", "120000"),
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{programs[1]}{os.pathsep}{os.environ['PATH']}"},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        report = (await runner.communicate())[0].decode()
    summary = report.rpartition("SUITE SUMMARY")[2]
    assert (runner.returncode, summary.count("✓ auth/")) == (0, count), report
    assert " 0 failed, 0 warnings" in summary
