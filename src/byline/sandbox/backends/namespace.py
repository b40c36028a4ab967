"""The network namespace that a session's commands share on Linux, and the ways in and out."""

import asyncio
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from byline.core.errors import BylineError, describe
from byline.sandbox.backends.forwards import Forwards
from byline.sandbox.boundary import Boundary
from byline.sandbox.network import proxying
from byline.sandbox.network.gate import Gate, dial
from byline.sandbox.network.relay import Listener, Stream, opened, splice

_PLAIN = ("--unshare-user", "--die-with-parent", "--ro-bind", "/", "/")
_PATIENCE = 10


class Namespace:
    """Made when the first command needs it, and again if its keeper is killed."""

    def __init__(self, bwrap: str, gate: Gate | None) -> None:
        self.gate = gate
        self.problem: str | None = None
        self._bwrap = bwrap
        self._lock = asyncio.Lock()
        self._keeper: _Keeper | None = None
        self._proxy: Listener | None = None
        self._forwards = Forwards(self._carry)

    async def enter(self, boundary: Boundary) -> tuple[list[str], int | None]:
        """The words that put a command inside, if it can be, and the gate's port there."""
        async with self._lock:
            if not self.problem and not (self._keeper and self._keeper.is_alive()):
                await self._end()
                try:
                    await self._begin(boundary.which("nsenter"))
                except BaseException as error:
                    await self._end()
                    if not isinstance(error, BylineError | OSError):
                        raise
                    self.problem = f"The sandbox has no network: {describe(error)}."
            if self._keeper is None:
                return [], None
            return self._keeper.entrance, self._proxy.port if self._proxy else None

    async def forward(self, port: int) -> str:
        if self.problem:
            raise BylineError(self.problem)
        return self._forwards.open(port, self._proxy.port if self._proxy else None)

    async def close(self) -> None:
        self.problem = "The session's network is closed."
        async with self._lock:
            await self._forwards.close()
            await self._end()

    async def _begin(self, nsenter: str | None) -> None:
        if nsenter is None:
            raise BylineError("nsenter, which is part of util-linux, is not installed")
        self._keeper = await _Keeper.start(self._bwrap, nsenter)
        if self.gate:
            inside = await self._keeper.new_socket(socket.AF_INET)
            inside.bind(("127.0.0.1", 0))
            self._proxy = Listener(inside, partial(proxying.serve, self.gate))

    async def _end(self) -> None:
        proxy, keeper, self._proxy, self._keeper = self._proxy, self._keeper, None, None
        if proxy:
            await proxy.close()
        if keeper:
            await keeper.stop()

    async def _carry(self, port: int, client: Stream) -> None:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            if self._keeper is None:
                return
            try:
                connection = await dial(address, port, await self._keeper.new_socket(family))
            except OSError:
                continue
            async with opened(connection) as server:
                await splice(client, server)
            return


class _Keeper:
    """Byline's end of netns_helper.py."""

    def __init__(self, child: asyncio.subprocess.Process, line: socket.socket) -> None:
        self.entrance: list[str] = []
        self._child, self._line = child, line
        self._turn = threading.Lock()

    @classmethod
    async def start(cls, bwrap: str, nsenter: str) -> "_Keeper":
        script = (sys.executable, "-I", "-S", str(Path(__file__).with_name("netns_helper.py")))
        line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        line.settimeout(_PATIENCE)
        with theirs:
            argv = (bwrap, *_PLAIN, "--unshare-net", "--cap-drop", "ALL", *script)
            keeper = cls(await _spawn(*argv, stdin=theirs.fileno()), line)
        try:
            pid, spare = await asyncio.to_thread(keeper._request, socket.AF_INET)
            spare.close()
            keeper.entrance = [nsenter, f"--target={pid}", "-U", "-n", "--preserve-credentials"]
            # A machine may let the namespace be made, yet not joined or not nested in.
            trial = await _spawn(*keeper.entrance, bwrap, *_PLAIN, "true")
            _, complaint = await asyncio.wait_for(trial.communicate(), _PATIENCE)
            if trial.returncode:
                raise BylineError(complaint.decode(errors="replace").strip() or "nsenter failed")
        except BaseException as error:
            if (said := await keeper.stop()) and isinstance(error, OSError):
                raise BylineError(said) from None
            raise
        return keeper

    def is_alive(self) -> bool:
        return self._child.returncode is None

    async def new_socket(self, family: int) -> socket.socket:
        return (await asyncio.to_thread(self._request, family))[1]

    async def stop(self) -> str:
        """Returns what it complained of."""
        self._line.close()
        try:
            _, complaint = await asyncio.wait_for(self._child.communicate(), 1)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._child.kill()
            _, complaint = await self._child.communicate()
        return complaint.decode(errors="replace").strip()

    def _request(self, family: int) -> tuple[int, socket.socket]:
        with self._turn:
            self._line.send(bytes([family]))
            pid, descriptors, _, _ = socket.recv_fds(self._line, 16, 1)
        if not descriptors:
            raise OSError("its keeper gave no socket")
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
