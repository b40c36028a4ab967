"""The connectors of one conversation. A server is started only when something needs it."""

import asyncio
import os
from collections.abc import Callable, Collection
from functools import partial
from itertools import chain

from byline.agent.mcp import listings
from byline.agent.mcp.access import Access
from byline.agent.mcp.connection import NotDelivered, ServerConnection
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.questions import Ask, ask_nobody
from byline.agent.mcp.results import ConnectorResult
from byline.agent.mcp.sandbox import ConnectorSandbox, inherited
from byline.agent.mcp.secrets import SecretScrubber, secrets_within
from byline.agent.mcp.tools import (
    LIST_RESOURCES,
    READ_RESOURCE,
    ConnectorTool,
    check,
    resource_tool,
)
from byline.core.errors import BylineError
from byline.llm.providers.wire import Json


class Connectors:
    """The MCP servers in mcp.json: lists their tools, and calls them."""

    check = staticmethod(check)

    def __init__(self, access: Access, warn: Callable[[str], None], ask: Ask = ask_nobody) -> None:
        self._access, self._warn, self._ask = access, warn, ask
        self._listings = access.home.root / "connectors"
        self._scrubber = SecretScrubber()  # One for all: a server may come by another's secrets.
        self._failures: dict[str, str] = {}
        self._link_readers: dict[str, ConnectorTool] = {}
        self._entries: dict[str, ServerConfig] = {}
        self._connections: dict[str, ServerConnection] = {}
        self._warned: set[str] = set()

    async def tools(
        self, sandbox: ConnectorSandbox | None, refresh: bool = False, only: Collection[str] = ()
    ) -> list[ConnectorTool]:
        """With those for resources. `sandbox` is None where no sandbox works.

        Each problem is reported once.
        """
        self._load()
        chosen = [it for it in self._entries.values() if it.name in only or not only]
        found = await asyncio.gather(*(self._tools_of(it, sandbox, refresh) for it in chosen))
        for failure in self._failures.values():
            self._warn_once(failure)
        return list(chain.from_iterable(found))

    async def check_server(
        self, name: str, sandbox: ConnectorSandbox | None
    ) -> list[ConnectorTool]:
        """One server's tools, asked for afresh. Raises if it cannot be used."""
        self._load()
        tools = await self._tools_of(self._entry(name), sandbox, refresh=True)
        if failure := self._failures.get(name):
            raise BylineError(failure)
        return tools

    def failures(self) -> dict[str, str]:
        """Why servers were left out of the latest list, by their names."""
        return dict(self._failures)

    def link_readers(self) -> list[ConnectorTool]:
        """For the servers of the latest list that can read resources, but list none."""
        return [it for name, it in sorted(self._link_readers.items()) if name in self._entries]

    async def call(
        self, tool: ConnectorTool, arguments: Json, sandbox: ConnectorSandbox | None, seconds: float
    ) -> ConnectorResult:
        """`seconds` does not count the time that the server takes to start."""
        self._load()
        entry = self._entry(tool.server)
        params = arguments if tool.is_for_resources else {"name": tool.name, "arguments": arguments}
        try:
            return await self._connection(entry, sandbox).request(tool.method, params, seconds)
        except NotDelivered:
            return await self._connection(entry, sandbox).request(tool.method, params, seconds)

    async def close(self) -> None:
        await asyncio.gather(*(connection.stop() for connection in self._connections.values()))

    def _load(self) -> None:
        written, problems = self._access.entries()
        self._entries = {}
        secrets = [*chain(*map(secrets_within, inherited(os.environ).values()))]  # A web proxy's.
        for name, entry in written.items():
            try:
                stored = self._access.stored(name).get(entry.url)
            except BylineError as error:
                problems.append(str(error))
                continue
            self._entries[name] = stored.applied_to(entry)
            secrets += [*entry.secrets, *stored.secrets()]
        self._scrubber.add(secrets)
        self._failures = {name: it for name, it in self._failures.items() if name in self._entries}
        for problem in problems:
            self._warn_once(problem)

    def _entry(self, name: str) -> ServerConfig:
        if not (entry := self._entries.get(name)):
            file = self._access.home.connectors
            raise BylineError(f"Connector {name} is no longer usable in {file}.")
        return entry

    async def _tools_of(
        self, entry: ServerConfig, sandbox: ConnectorSandbox | None, refresh: bool
    ) -> list[ConnectorTool]:
        try:
            _require_sandbox(entry, sandbox)
            listing = None if refresh else listings.recall(self._listings, entry)
            if listing is None:
                listing = await self._connection(entry, sandbox, restart=refresh).listing()
                if listing.failure:
                    listings.remember(self._listings, entry, listing)
        except BylineError as error:
            listing = listings.Listing(failure=str(error))
        self._failures.pop(entry.name, None)
        self._link_readers.pop(entry.name, None)
        if listing.failure:
            self._failures[entry.name] = listing.failure
        tools = [ConnectorTool.of(entry, it, it.name in listing.read_only) for it in listing.tools]
        if listing.has_resources:
            tools += [resource_tool(entry, it) for it in (LIST_RESOURCES, READ_RESOURCE)]
        elif listing.reads_resources and entry.offers(READ_RESOURCE):
            self._link_readers[entry.name] = resource_tool(entry, READ_RESOURCE)
        return [tool for tool in tools if entry.offers(tool.name)]

    def _connection(
        self, entry: ServerConfig, sandbox: ConnectorSandbox | None, restart: bool = False
    ) -> ServerConnection:
        # Nothing here waits, so tasks that ask at the same moment share one connection.
        _require_sandbox(entry, sandbox)
        sandbox = sandbox if entry.local else None
        old = self._connections.get(entry.name)
        if old and old.is_alive and (old.entry, old.sandbox) == (entry, sandbox) and not restart:
            return old
        listed = partial(listings.remember, self._listings, entry)
        self._connections[entry.name] = ServerConnection(
            self._access, entry, sandbox, self._scrubber, listed, self._ask, old
        )
        return self._connections[entry.name]

    def _warn_once(self, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            self._warn(problem)


def _require_sandbox(entry: ServerConfig, sandbox: ConnectorSandbox | None) -> None:
    if entry.local and sandbox is None:
        raise BylineError(
            f"Connector {entry.name} is left out: it runs on this machine, where no sandbox can "
            "keep it from Byline's keys. See `byline doctor`."
        )
