"""The connectors of one conversation. A server is started only when something needs it."""

import asyncio
import os
from collections.abc import Callable, Set
from functools import partial
from itertools import chain
from pathlib import Path

from byline.agent.mcp import entries, listings
from byline.agent.mcp.connection import NotDelivered, ServerConnection
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.results import ConnectorResult
from byline.agent.mcp.sandbox import ConnectorSandbox, inherited
from byline.agent.mcp.secrets import SecretScrubber, secrets_within
from byline.agent.mcp.tools import ConnectorTool, check
from byline.core.config import Home
from byline.core.errors import BylineError, describe
from byline.llm.providers.wire import Json


class Connectors:
    """The MCP servers in mcp.json: lists their tools, and calls them."""

    check = staticmethod(check)

    def __init__(
        self,
        home: Home,
        key_variables: Set[str],
        warn: Callable[[str], None],
        workspace: Path | None = None,
    ) -> None:
        self._workspace = workspace
        self._file, self._listings = home.connectors, home.root / "connectors"
        self._key_variables, self._warn = key_variables, warn
        self._entries: dict[str, ServerConfig] = {}
        self._connections: dict[str, ServerConnection] = {}
        self._warned: set[str] = set()

    async def tools(
        self, sandbox: ConnectorSandbox | None, refresh: bool = False
    ) -> list[ConnectorTool]:
        """`sandbox` is None where no sandbox works. Each problem is reported once."""
        self._load()
        asked = (self._tools_of(entry, sandbox, refresh) for entry in self._entries.values())
        return list(chain.from_iterable(await asyncio.gather(*asked)))

    async def call(
        self, tool: ConnectorTool, arguments: Json, sandbox: ConnectorSandbox | None, seconds: float
    ) -> ConnectorResult:
        """`seconds` does not count the time that the server takes to start."""
        self._load()
        if not (entry := self._entries.get(tool.server)):
            raise BylineError(f"Connector {tool.server} is no longer usable in {self._file}.")
        try:
            return await self._connection(entry, sandbox).call(tool.name, arguments, seconds)
        except NotDelivered:
            return await self._connection(entry, sandbox).call(tool.name, arguments, seconds)

    async def close(self) -> None:
        await asyncio.gather(*(connection.stop() for connection in self._connections.values()))

    def _load(self) -> None:
        try:
            self._entries, problems = entries.parse(
                self._file.read_bytes(), os.environ, self._key_variables, self._workspace
            )
        except FileNotFoundError:
            self._entries, problems = {}, []
        except OSError as error:
            self._entries, problems = {}, [f"No connector is used. {describe(error)}."]
        for problem in problems:
            self._warn_once(problem)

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
        if listing.failure:
            self._warn_once(listing.failure)
        offered = (tool for tool in listing.tools if entry.offers(tool.name))
        return [ConnectorTool.of(entry, it, it.name in listing.read_only) for it in offered]

    def _connection(
        self, entry: ServerConfig, sandbox: ConnectorSandbox | None, restart: bool = False
    ) -> ServerConnection:
        # Nothing here waits, so tasks that ask at the same moment share one connection.
        _require_sandbox(entry, sandbox)
        sandbox = sandbox if entry.local else None
        old = self._connections.get(entry.name)
        if old and old.is_alive and (old.entry, old.sandbox) == (entry, sandbox) and not restart:
            return old
        # One server may come by another's secrets, or by the password of a web proxy.
        secrets = chain(
            *(each.secrets for each in self._entries.values()),
            *map(secrets_within, inherited(os.environ).values()),
        )
        listed = partial(listings.remember, self._listings, entry)
        self._connections[entry.name] = ServerConnection(
            entry, sandbox, SecretScrubber(secrets), listed, old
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
