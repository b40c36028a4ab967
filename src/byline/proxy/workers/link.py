"""A worker's side: it leaves the embedded model and the counting of tokens to its supervisor."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import msgspec

from byline.core.config import Home, Settings
from byline.core.conversation import Notice, Progress
from byline.core.errors import BylineError
from byline.llm.local.reports import ChildFailed
from byline.llm.local.runtime import LocalRuntime, RunningModel, Tell
from byline.llm.routing import Choice
from byline.proxy.attribution.counting import CountingJob
from byline.proxy.workers.messages import (
    NO_METRICS,
    CountTokens,
    Request,
    ServeModel,
    ShowMetrics,
    send,
)


@dataclass(frozen=True)
class SupervisorLink:
    """The supervisor's socket, and the one on which it reads this worker's metrics."""

    path: Path
    metrics_listener: socket.socket

    async def ask(self, request: Request) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_unix_connection(str(self.path))
        try:
            await send(writer, request)
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def count(self, job: CountingJob) -> None:
        with suppress(OSError):  # It has gone, and this worker is about to follow.
            (await self.ask(CountTokens(job)))[1].close()

    async def all_metrics(self) -> bytes:
        reader, writer = await self.ask(ShowMetrics())
        with closing(writer):
            return await reader.read()

    async def offer_metrics(self, exposition: Callable[[], Awaitable[bytes]]) -> asyncio.Server:
        async def answer(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer):
                try:
                    text = await exposition()
                except BylineError:
                    text = NO_METRICS
                if not writer.is_closing():
                    writer.write(text)

        return await asyncio.start_unix_server(answer, sock=self.metrics_listener)


class SharedRuntime(LocalRuntime):
    """Fetches models as any proxy does, and has the supervisor serve them."""

    def __init__(self, home: Home, http: aiohttp.ClientSession, link: SupervisorLink) -> None:
        super().__init__(home, http)
        self._link = link

    async def serve(self, choice: Choice, settings: Settings, tell: Tell) -> RunningModel:
        reader, writer = await self._link.ask(ServeModel(choice))
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(lambda _: writer.close())
        while (line := await reader.readline()).endswith(b"\n"):
            report = msgspec.json.decode(line, type=Progress | Notice | ChildFailed | RunningModel)
            if isinstance(report, RunningModel):
                return report
            if isinstance(report, ChildFailed):
                raise BylineError(report.reason)
            await tell(report)
        raise BylineError(f"Cannot run {choice.name}: the proxy is stopping.")
