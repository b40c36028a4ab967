"""One connection to one server, owned by a task of its own, so that any task may use it."""

import asyncio
import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from byline.agent.mcp import results
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.listings import Listing
from byline.agent.mcp.sandbox import ConnectorSandbox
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
    """A connection to one MCP server, with its tools and the end of its standard error."""

    def __init__(
        self,
        entry: ServerConfig,
        sandbox: ConnectorSandbox | None,
        scrubber: SecretScrubber,
        on_listing: Callable[[Listing], None],
        replaces: "ServerConnection | None",
    ) -> None:
        self.entry, self.sandbox = entry, sandbox
        self._scrubber, self._on_listing = scrubber, on_listing
        self._client: Client | None = None
        self._listing = Listing()
        self._reason = ""
        self._stderr = b""
        self._start_finished, self._ended, self._stopping = (asyncio.Event() for _ in range(3))
        self._task = asyncio.create_task(self._run(replaces))

    @property
    def is_alive(self) -> bool:
        return not (self._ended.is_set() or self._stopping.is_set())

    async def listing(self) -> Listing:
        """Its tools, or why it did not start. Raises if it was stopped before either was known."""
        await self._start_finished.wait()
        if self._client:
            return self._listing
        if not self._reason:
            raise BylineError(f"Connector {self.entry.name} was stopped while it started.")
        return Listing(failure=self._failure_message("did not start", self._reason))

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
                raise BylineError(self._failure_message("failed", sdk.explain(error))) from None
            await self.stop()
            reason = self._reason or sdk.explain(error)
            if sdk.was_not_delivered(error):
                raise NotDelivered(self._failure_message("refused the call", reason)) from None
            raise BylineError(
                self._failure_message(
                    "was lost during the call, which may have had its effect", reason
                )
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
                await self._stay_connected()
        finally:
            self._ended.set()
            self._start_finished.set()

    async def _stay_connected(self) -> None:
        from byline.agent.mcp import sdk

        def opened(client: "Client", tools: list[Tool], read_only: tuple[str, ...]) -> None:
            timer.cancel()
            scrubbed = (self._scrubber.json([t.name, t.description, t.parameters]) for t in tools)
            safe = tuple(self._scrubber.json([*read_only]))
            self._listing = Listing(tuple(Tool(*fields) for fields in scrubbed), read_only=safe)
            self._client = client
            self._on_listing(self._listing)
            self._start_finished.set()

        def give_up() -> None:
            self._reason = f"no answer in {seconds:g} s"
            self._stopping.set()

        seconds = min(self.entry.seconds or _SECONDS_TO_START, _MOST_SECONDS_TO_START)
        timer = asyncio.get_running_loop().call_later(seconds, give_up)
        try:
            with self._capturing_stderr() as stderr:
                await sdk.stay_connected(
                    self.entry, self.sandbox, stderr, self._stopping, opened, self._ended.set
                )
        except Exception as error:
            self._reason = self._reason or sdk.explain(error)
        finally:
            timer.cancel()

    @contextmanager
    def _capturing_stderr(self) -> Iterator[TextIO]:
        """A server's standard error, of which the end is kept, and only in memory."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)

        def keep() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(reading, _KEPT_BYTES))[-_KEPT_BYTES:]

        loop = asyncio.get_running_loop()
        loop.add_reader(reading, keep)
        try:
            with open(writing, "w") as pipe:
                yield pipe
        finally:
            keep()
            loop.remove_reader(reading)
            os.close(reading)

    def _failure_message(self, what: str, reason: str) -> str:
        # Scrubbed before it is cut, or half of a secret could be left.
        reason = self._scrubber.text(reason)[:1000].rstrip(".")
        stderr = self._scrubber.text(self._stderr.decode(errors="replace"))[-1000:]
        lines = list(dict.fromkeys(filter(str.strip, stderr.splitlines()[-8:])))
        said = "\n  ".join([" It last said:", *lines]) if lines else ""
        return f"Connector {self.entry.name} {what}: {reason}.{said}"
