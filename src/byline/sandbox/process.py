"""Running one command under limits on time, memory and output."""

import asyncio
import codecs
import io
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from byline.core.errors import BylineError

_MOST_PROCESSES = 512
_WATCH_SECONDS = 0.2
_IDLE_WATCH_SECONDS = 2.0


@dataclass(frozen=True)
class CommandLimits:
    """The time, memory and output that one command may use, and who follows its output."""

    seconds: float
    memory_mb: int
    output: int  # Bytes that are kept: the first half of this and the last.
    on_output: Callable[[bytes], None] | None = None  # It is shown every byte, as it comes.


@dataclass(frozen=True)
class Outcome:
    """How a command ended, and what it printed."""

    output: str
    status: int
    stopped_for: str | None = None  # The limit that ended it, if one did.


def shell(command: str, limits: CommandLimits) -> list[str]:
    # The data limit counts memory that is written to. A limit on address space would stop Node
    # and Go, which reserve far more than they use.
    prelude = f'ulimit -c 0; ulimit -d {limits.memory_mb * 1024} 2>/dev/null; exec "$0" -c "$1"'
    return ["bash", "-c", prelude, "bash", command]


class Process(Protocol):
    """A command that has been started."""

    outcome: Outcome | None  # Holds all the output, including what `read` has returned.

    def read(self) -> str:
        """The output since the last call."""

    def send(self, data: bytes) -> None:
        """To a background process's standard input. Nothing at all closes it."""

    async def wait(self, seconds: float) -> None:
        """Returns when it has ended, or after `seconds`."""

    async def stop(self) -> None: ...


class LocalProcess:
    """A process of this machine, which is watched until it ends."""

    def __init__(
        self,
        child: asyncio.subprocess.Process,
        output: "_Output",
        limits: CommandLimits,
        clock: Callable[[], float] | None,
        stdin: io.FileIO | None,
    ) -> None:
        self.outcome: Outcome | None = None
        self._child, self._output, self._stdin = child, output, stdin
        self._exit = asyncio.create_task(child.wait())
        self._watching = asyncio.create_task(self._supervise(limits, clock))

    def read(self) -> str:
        return self._output.unread.take(final=self.outcome is not None)

    def send(self, data: bytes) -> None:
        if self._stdin is None or self._stdin.closed:
            raise BylineError("The process's input is closed.")
        if not data:
            self._stdin.close()
        elif (taken := self._stdin.write(data) or 0) < len(data):
            raise BylineError(f"The process took only {taken:,} bytes. Give it a file instead.")

    async def wait(self, seconds: float) -> None:
        await asyncio.wait([self._watching], timeout=seconds)

    async def stop(self) -> None:
        if not self._exit.done():
            self._kill()
        await asyncio.wait([self._watching])

    async def finish(self) -> Outcome:
        """Waits for the end. If the caller is cancelled, the command is stopped."""
        try:
            return await asyncio.shield(self._watching)
        finally:
            await self.stop()

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)

    async def _supervise(self, limits: CommandLimits, clock: Callable[[], float] | None) -> Outcome:
        stopped_for = None
        try:
            stopped_for = await self._watch(limits, clock)
        finally:
            self._kill()
            if self._stdin:
                self._stdin.close()
            status = await self._child.wait()
            await self._output.close()
            self.outcome = Outcome(self._output.whole.take(final=True), status, stopped_for)
        return self.outcome

    async def _watch(self, limits: CommandLimits, clock: Callable[[], float] | None) -> str | None:
        """The kernel's limits are for each process, so the sums have to be watched from here."""
        deadline = clock() + limits.seconds if clock else 0
        pause, before = _WATCH_SECONDS, None
        while not clock or clock() < deadline:
            if (await asyncio.wait([self._exit], timeout=pause))[0]:
                return None
            from byline.sandbox import process_tree  # Most commands end before it is needed.

            processes = process_tree.of(self._child.pid)
            if len(processes) > _MOST_PROCESSES:
                return f"the limit of {_MOST_PROCESSES} processes"
            # The cheap figure counts shared pages once for each process; the exact one is slow.
            rough, most = process_tree.memory(processes, exact=False), limits.memory_mb * 2**20
            if rough > most and process_tree.memory(processes, exact=True) > most:
                return f"the memory limit of {limits.memory_mb} MB"
            now = (len(processes), rough >> 20)
            is_idle = not clock and now == before
            pause = min(pause * 2, _IDLE_WATCH_SECONDS) if is_idle else _WATCH_SECONDS
            before = now
        return f"the time limit of {limits.seconds:.0f} s"


async def run(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    limits: CommandLimits,
    pass_fds: tuple[int, ...] = (),
) -> Outcome:
    return await (await start(argv, folder, env, limits, time.monotonic, pass_fds)).finish()


async def start(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    limits: CommandLimits,
    clock: Callable[[], float] | None,
    pass_fds: tuple[int, ...] = (),
) -> LocalProcess:
    """The time limit is measured by `clock`. With none there is no limit, and it can take input."""
    # Pipes of our own, since asyncio's would make `wait` last as long as any background job.
    reading, writing = os.pipe()
    with ExitStack() as theirs, ExitStack() as ours:
        # Should the start fail, closing this closes the other end too.
        sink = theirs.enter_context(io.FileIO(writing, "w"))
        _, output = await asyncio.get_running_loop().connect_read_pipe(
            lambda: _Output(limits), io.FileIO(reading, "r")
        )
        source, stdin = asyncio.subprocess.DEVNULL, None
        if clock is None:
            source, feeding = os.pipe()
            theirs.callback(os.close, source)
            stdin = ours.enter_context(io.FileIO(feeding, "w"))
            os.set_blocking(feeding, False)
        child = await asyncio.create_subprocess_exec(
            *argv,
            stdin=source,
            stdout=sink,
            stderr=sink,
            cwd=folder,
            env=env,
            start_new_session=True,
            pass_fds=pass_fds,
        )
        ours.pop_all()
    return LocalProcess(child, output, limits, clock, stdin)


class _Output(asyncio.Protocol):
    def __init__(self, limits: CommandLimits) -> None:
        self.whole, self.unread = ClippedOutput(limits.output), ClippedOutput(limits.output)
        self._on_output = limits.on_output
        self._ended = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self.whole.add(data)
        self.unread.add(data)
        if self._on_output:
            self._on_output(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended.set()

    async def close(self) -> None:
        try:
            with suppress(TimeoutError):  # The pipe closes when the last process has gone.
                await asyncio.wait_for(self._ended.wait(), 2)
        finally:
            self._transport.close()


class ClippedOutput:
    """A buffer that keeps the start and the end of a command's output, and drops the middle."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head, self._tail = bytearray(), bytearray()
        self._size = 0
        # A character may arrive half before a `take` and half after it.
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes) -> None:
        self._size += len(data)
        space = self._half - len(self._head)
        self._head += data[:space]
        self._tail += data[space:]
        del self._tail[: -self._half]

    def take(self, final: bool) -> str:
        dropped = self._size - len(self._head) - len(self._tail)
        gap = f"\n[... {dropped:,} bytes left out ...]\n".encode() if dropped else b""
        data = self._head + gap + self._tail
        self._head, self._tail, self._size = bytearray(), bytearray(), 0
        return self._decoder.decode(data, final)
