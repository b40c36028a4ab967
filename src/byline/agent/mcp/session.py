"""A session's connectors, kept away from keys and from whatever is private."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from byline.agent.mcp import ConnectorResult, Connectors, ConnectorSandbox, ConnectorTool
from byline.agent.mcp.access import Access
from byline.agent.mcp.questions import Ask, ask_nobody
from byline.core.config import Settings
from byline.sandbox.backends.base import Backend, Unconfined
from byline.sandbox.backends.discovery import bwrap_of
from byline.sandbox.boundary import trusted_paths
from byline.sandbox.privacy import FolderLock, PrivacyGuard, tree

_EVERYWHERE = Path("/")


def is_allowed(tool: ConnectorTool, settings: Settings) -> bool:
    server, name = tool.server.lower(), f"{tool.server}/{tool.name}".lower()
    return any(
        it == server or fnmatchcase(name, it) for it in map(str.lower, settings.connectors.allow)
    )


class SessionConnectors:
    """A session's MCP servers, started with whatever is private hidden from them."""

    def __init__(
        self,
        access: Access,
        privacy: PrivacyGuard,
        backend: Backend | None,
        warn: Callable[[str], None],
        ask: Ask = ask_nobody,
    ) -> None:
        self.privacy = privacy
        self.hidden: tuple[Path, ...] = ()
        self._home, self._backend = access.home, backend
        self._connectors = Connectors(access, warn, ask)
        self.failures = self._connectors.failures
        self.link_readers = self._connectors.link_readers
        self._watcher: asyncio.Task[None] | None = None
        self._changing = asyncio.Lock()
        self._in_use = 0

    async def tools(self, refresh: bool = False, only: Collection[str] = ()) -> list[ConnectorTool]:
        if self.privacy.private or not self._home.connectors.exists():
            return []
        async with self._sandbox() as sandbox:
            return await self._connectors.tools(sandbox, refresh, only)

    async def check_server(self, name: str) -> list[ConnectorTool]:
        async with self._sandbox() as sandbox:
            return await self._connectors.check_server(name, sandbox)

    async def call(
        self, tool: ConnectorTool, arguments: dict[str, Any], seconds: float
    ) -> ConnectorResult:
        async with self._sandbox() as sandbox:
            return await self._connectors.call(tool, arguments, sandbox, seconds)

    async def close(self) -> None:
        if self._watcher and self._watcher.cancel():
            await asyncio.wait([self._watcher])

    @asynccontextmanager
    async def _sandbox(self) -> AsyncIterator[ConnectorSandbox | None]:
        async with self._changing:
            if self._watcher is None or self._watcher.done():
                claim = await self.privacy.claim(_EVERYWHERE)
                self._watcher = asyncio.create_task(self._watch(claim))
            self._in_use += 1
        try:
            private = await asyncio.to_thread(self.privacy.paths_everywhere)
            boundary = self.privacy.boundary.withholding(private)
            self.hidden = boundary.hidden
            # A file that has been replaced is no longer hidden from a server that is running.
            masks = frozenset(tree.identity(path) for path in private)
            sandbox = ConnectorSandbox(
                None, boundary.workspace, self.hidden, trusted_paths(self._home), masks
            )
            if bwrap := bwrap_of(self._backend):
                yield replace(sandbox, program=bwrap)
            else:
                yield sandbox if isinstance(self._backend, Unconfined) else None
        finally:
            self._in_use -= 1

    async def _watch(self, claim: FolderLock) -> None:
        """A local connector can read any folder, so it gives way to any private session."""
        try:
            while self._in_use or not claim.is_wanted:
                await asyncio.sleep(0.25)
        finally:
            async with self._changing:
                await self._connectors.close()
                await claim.release()
