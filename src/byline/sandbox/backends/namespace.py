"""The network namespace that a session's commands share on Linux, and the ways in and out."""

import asyncio
import errno
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from byline.core.errors import BylineError, OutOfResources, describe
from byline.sandbox.backends.forwards import Forwards
from byline.sandbox.backends.shortage import naming_shortages, raise_if_shortage
from byline.sandbox.boundary import Boundary
from byline.sandbox.network import proxying
from byline.sandbox.network.gate import Gate, dial
from byline.sandbox.network.relay import Listener, Stream, opened, splice

_MINIMAL_SANDBOX = ("--unshare-user", "--die-with-parent", "--ro-bind", "/", "/")
_TIMEOUT_SECONDS = 10
_LISTENING = "0A"  # A socket's state, as /proc/net/tcp has it.


class Namespace:
    """A session's network, made for its first command and again if its helper is killed."""

    def __init__(self, bwrap: str, gate: Gate | None) -> None:
        self.gate = gate
        self.problem: str | None = None
        self._bwrap = bwrap
        self._lock = asyncio.Lock()
        self._helper: _Helper | None = None
        self._proxy: Listener | None = None
        self._forwards = Forwards(self._relay)

    async def enter(self, boundary: Boundary) -> tuple[list[str], int | None]:
        """The argv prefix that joins the namespace (empty if that fails), and the gate's port."""
        async with self._lock:
            if not self.problem and not (self._helper and self._helper.is_alive()):
                await self._stop()
                try:
                    with naming_shortages():
                        await self._start(boundary.which("nsenter"))
                except BaseException as error:
                    await self._stop()
                    # After a shortage, the next command tries again.
                    if isinstance(error, OutOfResources):
                        raise
                    if not isinstance(error, BylineError | OSError):
                        raise
                    raise_if_shortage(str(error))
                    self.problem = f"The sandbox has no network: {describe(error)}."
            if self._helper is None:
                return [], None
            return self._helper.enter_argv, self._proxy.port if self._proxy else None

    async def forward(self, port: int) -> str:
        if self.problem:
            raise BylineError(self.problem)
        return self._forwards.open(port, self._proxy.port if self._proxy else None)

    async def connect(self, port: int) -> socket.socket:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            if self._helper and not (self._proxy and self._proxy.port == port):
                with suppress(OSError):
                    return await dial(address, port, await self._helper.new_socket(family))
        raise ConnectionRefusedError

    def listening(self) -> set[int]:
        ports: set[int] = set()
        if not (self._helper and self._helper.is_alive()):
            return ports
        for table in ("tcp", "tcp6"):
            with suppress(OSError), open(f"/proc/{self._helper.pid}/net/{table}") as rows:
                found = (row.split() for row in rows)
                ports |= {int(it[1][-4:], 16) for it in found if it[3] == _LISTENING}
        return ports - {self._proxy.port} if self._proxy else ports

    async def close(self) -> None:
        self.problem = "The session's network is closed."
        async with self._lock:
            await self._forwards.close()
            await self._stop()

    async def _start(self, nsenter: str | None) -> None:
        if nsenter is None:
            raise BylineError("nsenter, which is part of util-linux, is not installed")
        self._helper = await _Helper.start(self._bwrap, nsenter)
        if self.gate:
            inside = await self._helper.new_socket(socket.AF_INET)
            inside.bind(("127.0.0.1", 0))
            self._proxy = Listener(inside, partial(proxying.serve, self.gate))

    async def _stop(self) -> None:
        proxy, helper, self._proxy, self._helper = self._proxy, self._helper, None, None
        if proxy:
            await proxy.close()
        if helper:
            await helper.stop()

    async def _relay(self, port: int, client: Stream) -> None:
        async with opened(await self.connect(port)) as server:
            await splice(client, server)


class _Helper:
    """The running netns_helper.py, which holds the namespace open."""

    def __init__(self, child: asyncio.subprocess.Process, channel: socket.socket) -> None:
        self.pid = 0
        self.enter_argv: list[str] = []
        self._child, self._channel = child, channel
        self._lock = threading.Lock()

    @classmethod
    async def start(cls, bwrap: str, nsenter: str) -> "_Helper":
        script = (sys.executable, "-I", "-S", str(Path(__file__).with_name("netns_helper.py")))
        channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        channel.settimeout(_TIMEOUT_SECONDS)
        with theirs:
            argv = (bwrap, *_MINIMAL_SANDBOX, "--unshare-net", "--cap-drop", "ALL", *script)
            helper = cls(await _spawn(*argv, stdin=theirs.fileno()), channel)
        try:
            pid, spare = await asyncio.to_thread(helper._request, socket.AF_INET)
            spare.close()
            helper.pid = pid
            helper.enter_argv = [nsenter, f"--target={pid}", "-U", "-n", "--preserve-credentials"]
            # A machine may let the namespace be made, yet not joined or not nested in.
            trial = await _spawn(*helper.enter_argv, bwrap, *_MINIMAL_SANDBOX, "true")
            _, stderr = await asyncio.wait_for(trial.communicate(), _TIMEOUT_SECONDS)
            if trial.returncode:
                raise BylineError(stderr.decode(errors="replace").strip() or "nsenter failed")
        except BaseException as error:
            if (reason := await helper.stop()) and isinstance(error, OSError):
                raise BylineError(reason) from None
            raise
        return helper

    def is_alive(self) -> bool:
        return self._child.returncode is None

    async def new_socket(self, family: int) -> socket.socket:
        return (await asyncio.to_thread(self._request, family))[1]

    async def stop(self) -> str:
        """Returns its standard error."""
        self._channel.close()
        try:
            _, stderr = await asyncio.wait_for(self._child.communicate(), 1)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._child.kill()
            _, stderr = await self._child.communicate()
        return stderr.decode(errors="replace").strip()

    def _request(self, family: int) -> tuple[int, socket.socket]:
        with self._lock:
            self._channel.send(bytes([family]))
            pid, descriptors, flags, _ = socket.recv_fds(self._channel, 16, 1)
        if flags & socket.MSG_CTRUNC:  # The kernel drops a descriptor for which there is no room.
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        if not descriptors:
            raise OSError("its helper gave no socket")
        made = socket.socket(fileno=descriptors[0])
        made.set_inheritable(False)
        return int(pid), made


async def _spawn(*argv: str, stdin: int = subprocess.DEVNULL) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *argv,
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd="/",
        env={},
        start_new_session=True,
    )
