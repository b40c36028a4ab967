"""An MCP server made with the official SDK: `server.py [stdio|http|sse] [PORT]`.

Over HTTP it prints its address first, and if SERVER_TOKEN is set it asks for that as a Bearer
token. With SERVER_OLD set, it has only the older protocol, with a handshake and sessions.
"""

import json
import os
import socket
import sys
from pathlib import Path
from subprocess import DEVNULL, STDOUT

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

TOKEN = os.environ.get("SERVER_TOKEN", "")
OLD = os.environ.get("SERVER_OLD")
PAGE = 4


async def quirks(context, proceed):
    if context.method == "server/discover" and OLD:
        raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
    result = await proceed(context)
    if context.method == "tools/list":
        start = int((context.params or {}).get("cursor") or 0)
        more = {"nextCursor": str(start + PAGE)} if result["tools"][start + PAGE :] else {}
        return result | {"tools": result["tools"][start : start + PAGE]} | more
    return result


server = MCPServer("test", log_level="ERROR", middleware=[quirks])
events = []


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def read_file(path: str) -> str:
    """Read a file."""
    try:
        return Path(path).read_text()
    except OSError as error:
        raise ToolError(str(error)) from None


@server.tool(description=f"Show the environment. {TOKEN}".strip())
def show_environment() -> str:
    return json.dumps(dict(os.environ))


@server.tool()
async def hang() -> str:
    """Never answer."""
    events.append("hanging")
    try:
        await anyio.sleep(600)
    finally:
        events.append("cancelled")


@server.tool()
def crash() -> str:
    """Die without answering."""
    print(f"Crashing with {TOKEN}", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
def history() -> str:
    """What has become of calls to `hang`."""
    return " ".join(events)


@server.tool()
async def shell(command: str) -> str:
    """Run a command."""
    done = await anyio.run_process(command, check=False, stdin=DEVNULL, stderr=STDOUT)
    return done.stdout.decode(errors="replace")


@server.tool(structured_output=False)
def picture(size: int):
    """An image and a resource."""
    note = types.TextResourceContents(uri="note://one", text="A note.")
    return [Image(data=bytes(size), format="png"), types.EmbeddedResource(resource=note)]


@server.tool()
async def ask(what: str, context: Context) -> str:
    """Ask the client for something."""
    requests = {
        "roots": types.ListRootsRequest(),
        "sampling": types.CreateMessageRequest(params={"messages": [], "max_tokens": 1}),
        "elicitation": types.ElicitRequest(
            params={"message": "Who?", "requested_schema": {"type": "object", "properties": {}}}
        ),
    }
    try:
        await context.session.send_request(requests[what], types.Result)
    except MCPError as error:
        return f"Declined: {error}"
    return "Granted"


def serve(transport, port="0"):
    app = server.sse_app() if transport == "sse" else server.streamable_http_app()

    async def guarded(scope, receive, send):
        given = dict(scope.get("headers", [])).get(b"authorization", b"").decode()
        is_refused = scope["type"] == "http" and TOKEN and given != f"Bearer {TOKEN}"
        await (Response(status_code=401) if is_refused else app)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", int(port)))
    path = "sse" if transport == "sse" else "mcp"
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


def converse():
    if OLD:  # The SDK would settle on the newer protocol at the sight of this request.
        probe = json.loads(sys.stdin.buffer.raw.readline())
        error = {"code": types.METHOD_NOT_FOUND, "message": "Method not found"}
        print(json.dumps({"jsonrpc": "2.0", "id": probe["id"], "error": error}), flush=True)
    server.run()


if __name__ == "__main__":
    converse() if sys.argv[1:] in ([], ["stdio"]) else serve(*sys.argv[1:])
