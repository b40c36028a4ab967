"""Starting a proxy. This module runs in the command's process."""

import asyncio
import os
import runpy
import secrets
import socket
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from byline.core.config import DISABLE, Home
from byline.core.config.remote import Remote, remote_proxy
from byline.core.errors import UsageError
from byline.core.system import children
from byline.core.system.listening import unix_listener

_LARGEST_LOG = 2**20


class OwnProxy:
    """A child that starts when it is first needed, and again if it has died.

    None does if the environment names a proxy elsewhere.
    """

    def __init__(self, home: Home, for_clients: bool = False) -> None:
        roles = ("agent", "clients") if for_clients else ("agent",)
        self._sockets = {role: home.sockets() / f"{secrets.token_hex(6)}.sock" for role in roles}
        self._home, self._remote = home, remote_proxy()
        if self._remote and os.environ.get(DISABLE, "").strip():
            raise UsageError(f"{DISABLE} cannot reach a proxy elsewhere. Use `byline kill`.")
        self._child: asyncio.subprocess.Process | None = None
        self._starting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        _remove_dead_sockets(self._home.sockets())
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._child:
            await children.stop(self._child, patience=10)
        for path in self._sockets.values():
            path.unlink(missing_ok=True)

    async def address(self, role: str = "agent") -> Path | Remote:
        if self._remote:
            return self._remote
        async with self._starting:
            if self._child is None or self._child.returncode is not None:
                await self._start()
        return self._sockets[role]

    async def _start(self) -> None:
        home = self._home
        if home.log.exists() and home.log.stat().st_size > _LARGEST_LOG:
            home.log.replace(home.log.with_suffix(".log.old"))
        # Listening before the child exists means that nobody has to wait for it to be ready.
        with ExitStack() as stack, home.log.open("ab") as log:
            numbers = {
                role: stack.enter_context(unix_listener(path)).fileno()
                for role, path in self._sockets.items()
            }
            self._child = await children.spawn(
                "byline.proxy",
                *(f"{role}={number}" for role, number in numbers.items()),
                env=os.environ | {"BYLINE_HOME": str(home.root), "BYLINE_CACHE": str(home.cache)},
                pass_fds=list(numbers.values()),
                stdout=log,
                stderr=log,
            )


def become_proxy(listener: socket.socket, workers: int = 1) -> None:
    """From here on this process is a proxy, and so the one that reads keys."""
    sys.argv[1:] = [f"clients={listener.detach()}", f"workers={workers}"]
    runpy.run_module("byline.proxy", run_name="__main__")


def _remove_dead_sockets(folder: Path) -> None:
    for path in folder.glob("*.sock"):
        with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
            probe.setblocking(False)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:
                if time.time() - path.stat().st_mtime > 60:  # A new one may be about to listen.
                    path.unlink()
