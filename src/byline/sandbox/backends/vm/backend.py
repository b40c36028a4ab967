"""The back end: each session has a machine, booted when a command needs it."""

import asyncio
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from byline.core.errors import BylineError
from byline.sandbox.backends import environment as clients
from byline.sandbox.backends.base import Network, environment
from byline.sandbox.backends.forwards import Forwards
from byline.sandbox.backends.vm import disks, guest
from byline.sandbox.backends.vm.command import GuestCommand
from byline.sandbox.backends.vm.machine import Machine, MachineHost
from byline.sandbox.backends.vm.share import build_share
from byline.sandbox.boundary import Boundary
from byline.sandbox.network import Gate, proxying
from byline.sandbox.network.relay import Stream, served
from byline.sandbox.process import CommandLimits, Outcome, Process

# No one can answer dpkg's questions, and the system's Python is the agent's to break.
_VARIABLES = {
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "TAR_OPTIONS": "--no-same-owner",  # As root it would try, and chown fails in the workspace.
}
_MOST_BOOTS = 3


@dataclass(frozen=True)
class VirtualMachines:
    """The back end that runs commands in a QEMU guest, one for each session."""

    host: MachineHost
    say: Callable[[str], None]
    name = "vm"

    @property
    def program(self) -> str:
        return self.host.bwrap

    def network(self, gate: Gate | None) -> Network:
        return SessionMachine(self.host, gate, self.say)

    async def run(
        self,
        command: str,
        boundary: Boundary,
        limits: CommandLimits,
        network: Network | None = None,
    ) -> Outcome:
        if isinstance(network, SessionMachine):
            return await network.run(command, boundary, limits)
        machine = SessionMachine(self.host, None, self.say, persistent=False)
        try:
            return await machine.run(command, boundary, limits)
        finally:
            await machine.close()

    async def start(
        self, command: str, boundary: Boundary, limits: CommandLimits, network: Network | None
    ) -> Process:
        if not isinstance(network, SessionMachine):
            raise BylineError("A background process needs a session's virtual machine.")
        return await network.start(command, boundary, limits)


class SessionMachine:
    """Boots, reuses and replaces one session's machine. A private session has no gate."""

    def __init__(
        self,
        host: MachineHost,
        gate: Gate | None,
        say: Callable[[str], None],
        persistent: bool = True,
    ) -> None:
        self.gate = gate
        self.problem: str | None = None
        self._host, self._say, self._persistent = host, say, persistent
        self._machine: Machine | None = None
        self._lock = asyncio.Lock()
        self._foreground: set[GuestCommand] = set()
        self._forwards = Forwards(self._relay)

    async def run(self, text: str, boundary: Boundary, limits: CommandLimits) -> Outcome:
        command = await self.start(text, boundary, limits)
        self._foreground.add(command)
        try:
            return await command.finish(self.gate.clock if self.gate else time.monotonic)
        finally:
            self._foreground.discard(command)

    async def start(self, text: str, boundary: Boundary, limits: CommandLimits) -> GuestCommand:
        proxy, bundle = clients.through_gate(guest.GATE_PORT, boundary) if self.gate else ({}, [])
        env = environment(boundary, "/root") | _VARIABLES | proxy
        async with self._lock:
            if self.problem:
                raise BylineError(self.problem)
            boots = 0
            # Asked again after a boot, in which a protected file may have been replaced.
            while not (
                self._machine and self._machine.can_serve(build_share(boundary, bundle), limits)
            ):
                boots += 1
                if boots > _MOST_BOOTS:
                    raise BylineError("Protected files keep changing, so the command was not run.")
                await self._stop_when_idle()
                await self._boot(boundary, bundle, limits)
            return self._machine.run(text, boundary.workspace, env, limits)

    def listening(self) -> set[int]:
        """The guest does not say."""
        return set()

    async def forward(self, port: int) -> str:
        if self.problem:
            raise BylineError(self.problem)
        return self._forwards.open(port, guest.GATE_PORT)

    async def connect(self, port: int) -> socket.socket:
        """The guest does not say whether anything listens. If not, the connection closes."""
        if not (self._machine and self._machine.is_running) or port == guest.GATE_PORT:
            raise ConnectionRefusedError
        return served(partial(self._relay, port))

    async def close(self) -> None:
        self.problem = "The session's network is closed."
        await self._forwards.close()
        async with self._lock:
            if self._machine:
                await self._machine.stop("was closed with its session")

    async def _stop_when_idle(self) -> None:
        while running := [command for command in self._foreground if command.outcome is None]:
            await running[0].wait(1)
        if self._machine:
            await self._machine.stop("was restarted for a change in what it may reach")

    async def _boot(self, boundary: Boundary, bundle: list[str], limits: CommandLimits) -> None:
        share, disk = build_share(boundary, bundle), None
        if self._persistent:
            place = disks.disk_path(self._host.image.disks, boundary.workspace, self.gate is None)
            if (disk := await disks.take(place)) is None:
                self._say(
                    "Another session is using this workspace's virtual machine. This one gets a "
                    "fresh one, and what it installs there will not be kept."
                )
        gate = partial(proxying.serve, self.gate) if self.gate else None
        self._machine = Machine(self._host, share, limits.memory_mb, disk, gate)
        await self._machine.booted()

    async def _relay(self, port: int, client: Stream) -> None:
        if self._machine:
            await self._machine.connect(port, client)
