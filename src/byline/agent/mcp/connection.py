"""One connection to one server, owned by a task of its own, so that any task may use it."""

import asyncio
import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO
from urllib.parse import urlsplit

from msgspec.structs import replace

from byline.agent.mcp import results
from byline.agent.mcp.access import Access
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.listings import Listing
from byline.agent.mcp.questions import Ask, CallsUnderWay, question_in, reply_to
from byline.agent.mcp.sandbox import ConnectorSandbox
from byline.agent.mcp.secrets import SecretScrubber
from byline.agent.mcp.tools import LIST_RESOURCES, READ_RESOURCE
from byline.core.conversation import Tool
from byline.core.errors import BylineError
from byline.llm.providers.wire import Json

if TYPE_CHECKING:
    from mcp import Client

_SECONDS_TO_START = 30
_MOST_SECONDS_TO_START = 120
_KEPT_BYTES = 2**16
_READERS = {LIST_RESOURCES: results.read_resource_list, READ_RESOURCE: results.read_resource}


class NotDelivered(BylineError):
    """The server has forgotten the session, and turned the call away unread."""


class ServerConnection:
    """A connection to one MCP server, with its tools and the end of its standard error."""

    def __init__(
        self,
        access: Access,
        entry: ServerConfig,
        sandbox: ConnectorSandbox | None,
        scrubber: SecretScrubber,
        on_listing: Callable[[Listing], None],
        ask: Ask,
        replaces: "ServerConnection | None",
    ) -> None:
        self.entry, self.sandbox = entry, sandbox
        self._scrubber, self._on_listing = scrubber, on_listing
        self._access, self._calls = access, CallsUnderWay(ask)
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

    async def request(self, method: str, params: Json, seconds: float) -> results.ConnectorResult:
        if failure := (await self.listing()).failure:
            raise BylineError(failure)
        from byline.agent.mcp import sdk

        seconds = min(seconds, self.entry.seconds or seconds)
        try:
            async with self._calls.limited_to(seconds):
                reply = await self._send(method, params)
                # A document in it may take seconds to read.
                result = await asyncio.to_thread(_READERS.get(method, results.read), reply)
        except TimeoutError:
            raise BylineError(
                f"Connector {self.entry.name} did not answer in {seconds:g} s, and was told to "
                "cancel. The call may have had its effect."
            ) from None
        except Exception as error:
            if sdk.visits_required(error):
                raise BylineError(
                    f"Connector {self.entry.name} first needs the user to visit a page of its "
                    "own, and they have not done so."
                ) from None
            if not sdk.is_lost(error):
                what = "refused the call" if sdk.needs_login(error) else "failed"
                raise BylineError(self._failure_message(what, sdk.explain(error))) from None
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

    async def _send(self, method: str, params: Json, may_repeat: bool = True) -> Json:
        from byline.agent.mcp import sdk

        assert self._client is not None
        await self._record(method, params)
        try:
            return await sdk.request(self._client, method, params)
        except Exception as error:
            if not (may_repeat and (visits := sdk.visits_required(error))):
                raise
            for visit in visits:
                if (await self._answer(visit))["action"] != "accept":
                    raise
        return await self._send(method, params, may_repeat=False)

    async def _answer(self, request: Json) -> Json:
        question = question_in(self.entry.name, self._scrubber.json(request))
        reply = reply_to(question, await self._calls.ask(question))
        await self._record("answer", reply)
        return reply

    async def _record(self, action: str, sent: Json) -> None:
        await self._access.link(self.entry.name).record(action, self._scrubber.json(sent))

    async def _run(self, replaces: "ServerConnection | None") -> None:
        try:
            if replaces:
                await replaces.stop()
            await asyncio.to_thread(importlib.import_module, "byline.agent.mcp.token_auth")
            if not self._stopping.is_set():
                await self._stay_connected()
        finally:
            self._ended.set()
            self._start_finished.set()

    async def _stay_connected(self) -> None:
        from byline.agent.mcp import sdk

        def opened(client: "Client", found: Listing) -> None:
            timer.cancel()
            scrub = self._scrubber.json
            tools = tuple(Tool(*scrub([t.name, t.description, t.parameters])) for t in found.tools)
            self._listing = replace(found, tools=tools, read_only=tuple(scrub([*found.read_only])))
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
                transport = self._transport(stderr)
                await sdk.stay_connected(
                    self.entry, transport, self._stopping, opened, self._ended.set, self._answer
                )
        except Exception as error:
            self._reason = self._reason or sdk.explain(error)
        finally:
            timer.cancel()

    def _transport(self, stderr: TextIO) -> AbstractAsyncContextManager[Any]:
        from byline.agent.mcp import sdk
        from byline.agent.mcp.token_auth import TokenAuth

        entry = self.entry
        if self.sandbox:
            return sdk.local_transport(entry, self.sandbox, stderr)
        has_own = "authorization" in map(str.lower, entry.headers) or "@" in urlsplit(entry.url)[1]
        auth = (
            TokenAuth(self._access, entry, self._scrubber) if entry.login or not has_own else None
        )
        return sdk.remote_transport(entry, self._access.gate(entry.name, entry.url), auth, stderr)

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
