"""The processes of one machine on the host."""

import asyncio
import os
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_KEPT_BYTES = 4000  # Bytes of what they print, to explain a boot that fails.


class HostProcesses:
    """A machine's QEMU and file server, which are paused and killed together."""

    def __init__(self, env: dict[str, str]) -> None:
        self.output = b""
        self._env = env
        self._inner_pid = 0
        self._children: list[asyncio.subprocess.Process] = []
        self._listening: list[asyncio.Task[None]] = []

    async def start(self, argv: list[str], *descriptors: int) -> asyncio.Task[None]:
        """Returns a task that ends when the program does."""
        child = await asyncio.create_subprocess_exec(
            *argv,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd="/",
            env=self._env,
            start_new_session=True,
            pass_fds=descriptors,
        )
        self._children.append(child)
        self._listening.append(asyncio.create_task(self._listen(child)))
        return self._listening[-1]

    def mounts_of_first(self) -> bytes:
        """The table of mounts inside the first program's bubblewrap, or nothing if it has gone."""
        try:
            self._inner_pid = (
                self._inner_pid or psutil.Process(self._children[0].pid).children()[0].pid
            )
            return Path(f"/proc/{self._inner_pid}/mountinfo").read_bytes()
        except (psutil.Error, OSError, IndexError):
            return b""

    def has_printed(self, line: bytes) -> bool:
        return line in self.output.splitlines()

    def signal(self, number: int) -> None:
        for child in self._children:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, number)

    async def end(self) -> None:
        self.signal(signal.SIGKILL)
        await asyncio.gather(*self._listening)

    async def _listen(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdout
        while data := await child.stdout.read(2**16):
            self.output = (self.output + data)[-_KEPT_BYTES:]
        await child.wait()


@contextmanager
def connected_listener() -> Iterator[tuple[socket.socket, socket.socket]]:
    """A listener with no name, and the one connection that it will ever accept."""
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
        with tempfile.TemporaryDirectory(prefix="byline-", dir="/tmp") as folder:
            listener.bind(f"{folder}/files")
            listener.listen()
            client.connect(f"{folder}/files")
        yield listener, client
