"""All that touches the MCP SDK, which takes a second to import. Callers scrub secrets."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from byline import __version__
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.sandbox import ConnectorSandbox, launch
from byline.core.conversation import Tool
from byline.core.errors import describe
from byline.llm.providers.wire import Json

_LARGEST_EVENT = 32 * 2**20  # The SDK's own limit is less than a screenshot.
_MOST_PAGES = 100

# They log addresses, and whatever a server sent that they could not parse.
for _name in ("mcp", "client", "httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


async def stay_connected(
    entry: ServerConfig,
    sandbox: ConnectorSandbox | None,
    stderr: TextIO,
    stopping: asyncio.Event,
    opened: Callable[[Client, list[Tool], tuple[str, ...]], None],
    ended: Callable[[], None],
) -> None:
    """Keeps a connection open until `stopping` is set. Cancelling the task could leak a server."""
    sender, receiver = anyio.create_memory_object_stream[Any]()

    async def watch() -> None:
        await stopping.wait()
        group.cancel_scope.cancel()

    async def relay(incoming: Any) -> None:
        # The SDK tells of a server's end only by failing a call, which could not then be retried.
        with sender, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            async for message in incoming:
                await sender.send(message)
        ended()

    with sender, receiver:
        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            async with _transport(entry, sandbox, stderr) as (incoming, outgoing):
                group.start_soon(relay, incoming)
                # Given no callbacks, it declines sampling, elicitation and roots.
                async with Client(
                    nullcontext((receiver, outgoing)),
                    client_info=types.Implementation(name="byline", version=__version__),
                    mode="legacy" if entry.transport == "sse" else "auto",
                    validate_tool_results=False,  # The call has had its effect by then.
                    cache=None,
                ) as client:
                    opened(client, *await _tools(client))
                    await anyio.sleep_forever()


@asynccontextmanager
async def _transport(
    entry: ServerConfig, sandbox: ConnectorSandbox | None, stderr: TextIO
) -> AsyncIterator[Any]:
    async def note_refusal(response: httpx2.Response) -> None:
        # The SDK leaves the status out of its errors.
        if response.status_code in (401, 403, 429) or response.is_server_error:
            print(f"HTTP {response.status_code} {response.reason_phrase}", file=stderr, flush=True)

    def web(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=entry.headers,
            timeout=httpx2.Timeout(30, read=None),
            mounts={f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")},
            event_hooks={"response": [note_refusal]},
        )

    if entry.local:
        assert sandbox is not None
        (program, *words), env, folder = launch(entry, sandbox)
        server = StdioServerParameters(command=program, args=words, env=env, cwd=folder)
        async with stdio_client(server, stderr) as streams:
            yield streams
    elif entry.transport == "sse":
        async with sse_client(
            entry.url, httpx_client_factory=web, max_sse_event_size=_LARGEST_EVENT
        ) as streams:
            yield streams
    else:
        async with (
            web() as http,
            streamable_http_client(
                entry.url, http_client=http, max_sse_event_size=_LARGEST_EVENT
            ) as streams,
        ):
            yield streams


async def _tools(client: Client) -> tuple[list[Tool], tuple[str, ...]]:
    """With the names of those that are marked read-only."""
    found: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MOST_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        found |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    read_only = (t.name for t in found.values() if t.annotations and t.annotations.read_only_hint)
    tools = [Tool(t.name, t.description or "", t.input_schema) for t in found.values()]
    return tools, tuple(read_only)


async def call(client: Client, name: str, arguments: Json) -> Json:
    """If this is cancelled, the SDK tells the server."""
    reply = await client.call_tool(name, arguments)
    return reply.model_dump(mode="json", by_alias=True, exclude_none=True)


def is_lost(error: Exception) -> bool:
    return isinstance(error, ConnectionClosedError | SessionNotFoundError)


def was_not_delivered(error: Exception) -> bool:
    return isinstance(error, SessionNotFoundError)


def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # These quote the answer with its middle cut out, and half of a secret would not be scrubbed.
    if isinstance(error, ValidationError) or (
        isinstance(error, MCPError) and error.code == types.PARSE_ERROR
    ):
        return "its answer does not follow the protocol"
    if isinstance(error, httpx2.HTTPStatusError):
        return f"it answered HTTP {error.response.status_code}"
    return describe(error) if isinstance(error, OSError) else str(error) or type(error).__name__
