"""One connection to one server, owned by a task of its own, so that any task may use it."""

import asyncio
import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from byline.agent.mcp import results
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.jail import Jail
from byline.agent.mcp.listings import Listing
from byline.agent.mcp.secrets import SecretScrubber
from byline.core.conversation import Tool
from byline.core.errors import BylineError
from byline.llm.providers.wire import Json

if TYPE_CHECKING:
    from mcp import Client

_SECONDS_TO_START = 30
_MOST_SECONDS_TO_START = 120
_KEPT_BYTES = 2**16


class NotDelivered(BylineError):
    """The server has forgotten the session, and turned the call away unread."""


class ServerConnection:
    def __init__(
        self,
        entry: ServerConfig,
        jail: Jail | None,
        scrubber: SecretScrubber,
        listed: Callable[[Listing], None],
        replaces: "ServerConnection | None",
    ) -> None:
        self.entry, self.jail = entry, jail
        self._scrubber, self._listed = scrubber, listed
        self._client: Client | None = None
        self._listing = Listing()
        self._reason = ""
        self._remarks = b""
        self._settled, self._ended, self._stopping = (asyncio.Event() for _ in range(3))
        self._task = asyncio.create_task(self._run(replaces))

    @property
    def is_alive(self) -> bool:
        return not (self._ended.is_set() or self._stopping.is_set())

    async def listing(self) -> Listing:
        """Its tools, or why it did not start. Raises if it was stopped before either was known."""
        await self._settled.wait()
        if self._client:
            return self._listing
        if not self._reason:
            raise BylineError(f"Connector {self.entry.name} was stopped while it started.")
        return Listing(failure=self._account("did not start", self._reason))

    async def call(self, name: str, arguments: Json, seconds: float) -> results.ConnectorResult:
        if failure := (await self.listing()).failure:
            raise BylineError(failure)
        from byline.agent.mcp import sdk

        assert self._client is not None
        seconds = min(seconds, self.entry.seconds or seconds)
        try:
            async with asyncio.timeout(seconds):
                result = results.read(await sdk.call(self._client, name, arguments))
        except TimeoutError:
            raise BylineError(
                f"Connector {self.entry.name} did not answer in {seconds:g} s, and was told to "
                "cancel. The call may have had its effect."
            ) from None
        except Exception as error:
            if not sdk.is_lost(error):
                raise BylineError(self._account("failed", sdk.explain(error))) from None
            await self.stop()
            reason = self._reason or sdk.explain(error)
            if sdk.was_not_delivered(error):
                raise NotDelivered(self._account("refused the call", reason)) from None
            raise BylineError(
                self._account("was lost during the call, which may have had its effect", reason)
            ) from None
        return results.ConnectorResult(
            self._scrubber.text(result.text), result.is_error, result.images
        )

    async def stop(self) -> None:
        self._stopping.set()
        await asyncio.wait([self._task])  # Which, if cancelled, lets the task finish.

    async def _run(self, replaces: "ServerConnection | None") -> None:
        try:
            if replaces:
                await replaces.stop()
            await asyncio.to_thread(importlib.import_module, "byline.agent.mcp.sdk")
            if not self._stopping.is_set():
                await self._hold()
        finally:
            self._ended.set()
            self._settled.set()

    async def _hold(self) -> None:
        from byline.agent.mcp import sdk

        def opened(client: "Client", tools: list[Tool]) -> None:
            timer.cancel()
            scrubbed = (self._scrubber.json([t.name, t.description, t.parameters]) for t in tools)
            self._listing = Listing(tuple(Tool(*fields) for fields in scrubbed))
            self._client = client
            self._listed(self._listing)
            self._settled.set()

        def give_up() -> None:
            self._reason = f"no answer in {seconds:g} s"
            self._stopping.set()

        seconds = min(self.entry.seconds or _SECONDS_TO_START, _MOST_SECONDS_TO_START)
        timer = asyncio.get_running_loop().call_later(seconds, give_up)
        try:
            with self._listening() as remarks:
                await sdk.hold(
                    self.entry, self.jail, remarks, self._stopping, opened, self._ended.set
                )
        except Exception as error:
            self._reason = self._reason or sdk.explain(error)
        finally:
            timer.cancel()

    @contextmanager
    def _listening(self) -> Iterator[TextIO]:
        """A server's standard error, of which the end is kept, and only in memory."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)

        def keep() -> None:
            with suppress(BlockingIOError):
                self._remarks = (self._remarks + os.read(reading, _KEPT_BYTES))[-_KEPT_BYTES:]

        loop = asyncio.get_running_loop()
        loop.add_reader(reading, keep)
        try:
            with open(writing, "w") as pipe:
                yield pipe
        finally:
            keep()
            loop.remove_reader(reading)
            os.close(reading)

    def _account(self, what: str, reason: str) -> str:
        # Scrubbed before it is cut, or half of a secret could be left.
        reason = self._scrubber.text(reason)[:1000].rstrip(".")
        remarks = self._scrubber.text(self._remarks.decode(errors="replace"))[-1000:]
        lines = list(dict.fromkeys(filter(str.strip, remarks.splitlines()[-8:])))
        said = "\n  ".join([" It last said:", *lines]) if lines else ""
        return f"Connector {self.entry.name} {what}: {reason}.{said}"
