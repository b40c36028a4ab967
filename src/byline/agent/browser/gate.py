"""The browser's only way out. It connects for the requests that are under way, and for no other."""

import asyncio
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import NamedTuple

from byline.agent.browser import sites, workspace_server
from byline.agent.browser.permissions import PageRequest, Permissions
from byline.agent.localhost import connect_to_localhost
from byline.agent.runtime import SessionRuntime
from byline.core import hosts
from byline.sandbox.network import Gate, NetworkAttempt, Refused
from byline.sandbox.network.gate import Unreachable
from byline.sandbox.network.relay import served

_ANNOUNCEMENT_SECONDS = 1
# Where Chromium calls its maker, whatever it is told.
_MAKER = re.compile(r"(?!storage\.)(.*\.)?(google|googleapis|gstatic|gvt\d)\.com(:\d+)?")

# Of the connection that this task is making. The user's own are not logged.
_is_by_user = ContextVar("is_by_user", default=False)


class _Announced(NamedTuple):
    request: PageRequest
    refusal: asyncio.Future[str | None]


class BrowserGate(Gate):
    """The usual gate's rules for addresses hold. `Permissions` does the asking."""

    def __init__(
        self, runtime: SessionRuntime, permissions: Permissions, pages: Callable[[], list[str]]
    ) -> None:
        """`pages` gives the address of each open tab."""
        super().__init__(lambda: runtime.settings.network.allow, _is_decided, self._record)
        self.workspace = workspace_server.WorkspaceServer(runtime)
        self._runtime, self._permissions, self._pages = runtime, permissions, pages
        self._announced: dict[str, dict[object, _Announced]] = {}  # By host.
        self._problems: dict[str, str] = {}  # By host. Chromium tells only that a tunnel failed.
        self._has_news = asyncio.Event()

    def announce(self, key: object, request: PageRequest) -> asyncio.Future[str | None]:
        """Until `finish`. The result says why the request is refused, if it is."""
        refusal = asyncio.ensure_future(self._permissions.refusal(request))
        label = sites.label_of(request.address)
        self._announced.setdefault(label, {})[key] = _Announced(request, refusal)
        self._has_news.set()
        self._has_news = asyncio.Event()
        return refusal

    def finish(self, key: object, address: str) -> None:
        under_way = self._announced.get(label := sites.label_of(address), {})
        under_way.pop(key, None)
        if not under_way:
            self._announced.pop(label, None)

    def forget_requests(self) -> None:
        self._announced.clear()

    def problem_with(self, address: str) -> str | None:
        return self._problems.get(sites.label_of(address))

    async def connect(
        self, host: str, port: int, is_plain: bool = False, to_proxy: bool = False
    ) -> socket.socket:
        address = f"{'http' if is_plain else 'https'}://{hosts.join(host.strip('[]'), port)}"
        if not ((url := sites.parsed(address)) and (label := sites.label_of(address))):
            raise Refused("That is not a host name.")
        try:
            await self._check(address, label)
            if not sites.is_loopback(address):
                connection = await super().connect(host, port, is_plain, to_proxy)
            elif url.raw_host == workspace_server.HOST:
                connection = served(self.workspace.serve)
            else:
                connection = await connect_to_localhost(self._runtime, url)
        except (Refused, Unreachable) as error:
            self._problems[label] = str(error)
            raise
        self._problems.pop(label, None)
        return connection

    async def _check(self, address: str, label: str) -> None:
        # Playwright tells of a redirect or a WebSocket a little after its connection has begun.
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANNOUNCEMENT_SECONDS):
                while label not in self._announced:
                    await self._has_news.wait()
        if announced := list(self._announced.get(label, {}).values()):
            _is_by_user.set(all(it.request.is_by_user for it in announced))
            refusals = [await asyncio.shield(it.refusal) for it in announced]
        elif (pages := self._pages()) and not _MAKER.fullmatch(label):
            # It never tells of a link's download, so every tab must have the right to make it.
            is_own = label in map(sites.label_of, pages)
            requests = [] if is_own else [PageRequest(address, page) for page in pages]
            refusals = [await self._permissions.refusal(it) for it in requests]
        else:
            refusals = ["No page asked for this."]
        if refusal := next(filter(None, refusals), None):
            raise Refused(refusal)

    def _record(self, attempt: NetworkAttempt) -> None:
        if not _is_by_user.get():
            self._runtime.log(attempt)


async def _is_decided(label: str) -> bool:
    return True
