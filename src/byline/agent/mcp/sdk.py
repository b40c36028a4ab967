"""All that touches the MCP SDK, which takes a second to import. Callers scrub secrets."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import BaseModel, ValidationError

from byline import __version__
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.listings import Listing
from byline.agent.mcp.sandbox import ConnectorSandbox, launch
from byline.agent.mcp.tools import LIST_RESOURCES, READ_RESOURCE
from byline.core.conversation import Tool
from byline.core.errors import BylineError, describe
from byline.llm.providers.wire import Json, obj, objects
from byline.sandbox.network import Gate
from byline.sandbox.network.client import client_through

_LARGEST_EVENT = 32 * 2**20  # The SDK's own limit is less than a screenshot.
_MOST_PAGES = 100
_SECONDS_FOR_RESOURCES = 5

# They log addresses, and whatever a server sent that they could not parse.
for _name in ("mcp", "client", "httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


async def stay_connected(
    entry: ServerConfig,
    transport: AbstractAsyncContextManager[Any],
    stopping: asyncio.Event,
    opened: Callable[[Client, Listing], None],
    ended: Callable[[], None],
    answer: Callable[[Json], Awaitable[Json]],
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

    async def elicit(context: Any, params: types.ElicitRequestParams) -> Any:
        try:
            return types.ElicitResult.model_validate(await answer(_json(params)))
        except BylineError as error:
            return types.ErrorData(code=types.INVALID_PARAMS, message=str(error))

    with sender, receiver:
        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            async with transport as (incoming, outgoing):
                group.start_soon(relay, incoming)
                # Given no callbacks, it declines sampling and roots.
                async with Client(
                    nullcontext((receiver, outgoing)),
                    client_info=types.Implementation(name="byline", version=__version__),
                    mode="legacy" if entry.transport == "sse" else "auto",
                    validate_tool_results=False,  # The call has had its effect by then.
                    cache=None,
                    elicitation_callback=elicit,
                ) as client:
                    opened(client, await _listing(client))
                    await anyio.sleep_forever()


def local_transport(
    entry: ServerConfig, sandbox: ConnectorSandbox, stderr: TextIO
) -> AbstractAsyncContextManager[Any]:
    (program, *words), env, folder = launch(entry, sandbox)
    server = StdioServerParameters(command=program, args=words, env=env, cwd=folder)
    return stdio_client(server, stderr)


@asynccontextmanager
async def remote_transport(
    entry: ServerConfig, gate: Gate, auth: httpx2.Auth | None, stderr: TextIO
) -> AsyncIterator[Any]:
    async def note_refusal(response: httpx2.Response) -> None:
        # The SDK leaves the status out of its errors.
        if response.status_code in (401, 403, 429) or response.is_server_error:
            print(f"HTTP {response.status_code} {response.reason_phrase}", file=stderr, flush=True)

    def web(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return client_through(
            gate,
            auth=auth,
            headers=entry.headers,
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [note_refusal]},
        )

    if entry.transport == "sse":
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


async def _listing(client: Client) -> Listing:
    found: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MOST_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        found |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    read_only = (t.name for t in found.values() if t.annotations and t.annotations.read_only_hint)
    tools = [Tool(t.name, t.description or "", t.input_schema) for t in found.values()]
    reads = client.server_capabilities.resources is not None
    return Listing(tuple(tools), "", tuple(read_only), reads and await _lists_any(client), reads)


async def _lists_any(client: Client) -> bool:
    """Many servers declare resources and list none."""
    with (
        anyio.move_on_after(_SECONDS_FOR_RESOURCES),
        suppress(MCPError, ValidationError, OAuthError),
    ):
        found = await _list_resources(client, None)
        return any(found.get(it) for it in ("resources", "resourceTemplates", "nextCursor"))
    return True  # It did not say, and that must not cost its tools.


async def request(client: Client, method: str, params: Json) -> Json:
    """If this is cancelled, the SDK tells the server."""
    if method == LIST_RESOURCES:
        return await _list_resources(client, params.get("cursor"))
    if method == READ_RESOURCE:
        return _json(await client.read_resource(params["uri"]))
    return _json(await client.call_tool(params["name"], params["arguments"]))


async def _list_resources(client: Client, cursor: str | None) -> Json:
    """One page of them. The first comes with all the templates."""
    found, templates, after = {}, [], None
    with _optional():
        found = _json(await client.list_resources(cursor=cursor))
    with _optional():
        for _ in range(0 if cursor else _MOST_PAGES):
            page = await client.list_resource_templates(cursor=after)
            templates += [_json(it) for it in page.resource_templates]
            if not (after := page.next_cursor):
                break
    return found | {"resourceTemplates": templates}


@contextmanager
def _optional() -> Iterator[None]:
    try:
        yield
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            raise


def _json(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def visits_required(error: Exception) -> list[Json]:
    """The addresses that the user must visit before a server will take a request."""
    if isinstance(error, MCPError) and error.code == types.URL_ELICITATION_REQUIRED:
        return [it | {"mode": "url"} for it in objects(obj(error.data).get("elicitations"))]
    return []


def needs_login(error: Exception) -> bool:
    return isinstance(error, AuthorizationRequiredError)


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
