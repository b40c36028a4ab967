import asyncio
import socket

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import JSONResponse

from byline.agent.shopping.ucp.client import connect
from byline.agent.shopping.ucp.model import Store
from tests.agent.ucp.test_discovery import WELL_KNOWN, profile


async def test_a_store_built_on_the_mcp_sdk_is_understood(home, link):
    listener = socket.create_server(("127.0.0.1", 0))
    url, store = f"http://127.0.0.1:{listener.getsockname()[1]}", MCPServer("florist")

    @store.tool()
    def search_catalog(meta: dict, catalog: dict) -> dict:
        return {"products": [{"id": catalog["query"], "url": meta["ucp-agent"]["profile"]}]}

    @store.custom_route(WELL_KNOWN, ["GET"])
    async def discovery(request):
        return JSONResponse(profile(f"{url}/mcp", transport="mcp"))

    server = uvicorn.Server(uvicorn.Config(store.streamable_http_app(), log_config=None))
    serving = asyncio.create_task(server.serve([listener]))
    try:
        async with connect(Store(url), link, home, "https://agent.example/ucp/") as client:
            (found,) = (await client.search("roses")).products
    finally:
        server.should_exit = True
        await serving
    assert (found.id, found.url) == ("roses", "https://agent.example/ucp/2026-04-08.json")
