"""One virtual machine, from its boot to its end."""

import asyncio
import marshal
import os
import re
import signal
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from byline.core.errors import BylineError, describe
from byline.sandbox.backends.vm import disks, guest, launch
from byline.sandbox.backends.vm.command import GuestCommand
from byline.sandbox.backends.vm.image import GuestImage
from byline.sandbox.backends.vm.processes import HostProcesses, connected_listener
from byline.sandbox.backends.vm.serial import GuestProtocolError, Handler, SerialPort
from byline.sandbox.backends.vm.share import Share
from byline.sandbox.network.relay import Stream
from byline.sandbox.process import CommandLimits

IDLE_SECONDS = 300.0
_BOOT_SECONDS = 90
_OWN_MEMORY_MB = 256  # For the guest's kernel and agent.


@dataclass(frozen=True)
class MachineHost:
    """What this computer runs machines with: the image, bubblewrap, and KVM if it works."""

    image: GuestImage
    bwrap: str
    kvm: bool


class Machine:
    """A running guest, which is paused whenever it has no command.

    Root in a guest can leave a process behind. Were that to run between commands, it could read
    what a private session then writes, or change a repository after the guard has looked.
    """

    def __init__(
        self,
        host: MachineHost,
        share: Share,
        memory_mb: int,
        disk: disks.Disk | None,
        gate: Handler | None,
    ) -> None:
        """Takes over the disk. With none, what is installed is thrown away."""
        self._share, self._memory_mb = share, memory_mb
        self.ended: str | None = None  # Why, to follow "The virtual machine".
        self._host, self._disk, self._gate = host, disk, gate
        self._processes = HostProcesses(host.image.environment())
        self._commands: dict[int, GuestCommand] = {}
        self._numbers = count(1)
        self._last_used = time.monotonic()
        self._ready, self._ending = asyncio.Event(), asyncio.Event()
        self._serial: SerialPort | None = None
        self._lifetime = asyncio.create_task(self._run_until_ended())

    async def booted(self) -> None:
        try:
            await asyncio.wait_for(self._ready.wait(), _BOOT_SECONDS)
        except TimeoutError:
            self._end(f"took more than {_BOOT_SECONDS} s")
        except asyncio.CancelledError:
            await self.stop("was not needed")
            raise
        if self.ended:
            await asyncio.wait([self._lifetime])
            output = self._processes.output.decode(errors="replace").strip()
            raise BylineError(
                f"The virtual machine did not start: it {self.ended}.\n{output}".strip()
            )

    @property
    def is_running(self) -> bool:
        """Whether it has a command, and so is not paused."""
        return bool(self._commands) and not self.ended

    def can_serve(self, share: Share, limits: CommandLimits) -> bool:
        if self.ended or share != self._share or limits.memory_mb > self._memory_mb:
            return False
        return share.is_mounted(self._processes.mounts_of_first())

    def run(
        self, text: str, folder: Path, env: dict[str, str], limits: CommandLimits
    ) -> GuestCommand:
        assert self._serial and not self.ended
        number = next(self._numbers)
        kill = partial(self._serial.send, guest.KILL, number)
        self._commands[number] = GuestCommand(limits, kill, partial(self._end, "stopped answering"))
        self._processes.signal(signal.SIGCONT)
        request = (text, str(folder), env, limits.memory_mb * 2**20, time.time())
        self._serial.send(guest.RUN, number, marshal.dumps(request, 4))
        return self._commands[number]

    async def connect(self, port: int, client: Stream) -> None:
        if self._serial and self._commands and not self.ended:
            await self._serial.connect(port, client)

    async def stop(self, why: str) -> None:
        self._end(why)
        await asyncio.wait([self._lifetime])

    def _end(self, why: str) -> None:
        self.ended = self.ended or why
        self._ending.set()

    async def _run_until_ended(self) -> None:
        tasks: list[asyncio.Task[None]] = []
        try:
            tasks = await self._launch()
            tasks += [asyncio.create_task(job) for job in (self._listen(), self._stop_when_idle())]
            for task in tasks:
                task.add_done_callback(lambda _: self._end("died"))
            await self._ending.wait()
        except (BylineError, OSError) as error:
            self._end(f"failed ({describe(error)})")
        finally:
            self._end("was stopped")
            for task in tasks[2:]:
                task.cancel()
            try:
                await self._processes.end()
                if self._serial:
                    await self._serial.close()
            finally:
                if self._disk:
                    self._disk.release()
                while self._commands:
                    self._commands.popitem()[1].machine_ended(str(self.ended))
                self._ready.set()

    async def _launch(self) -> list[asyncio.Task[None]]:
        image, bwrap, kvm = self._host.image, self._host.bwrap, self._host.kvm
        with ExitStack() as stack:
            disk = await asyncio.to_thread(disks.attach, image.disks, self._disk)
            stack.callback(os.close, disk)
            listener, files = (it.fileno() for it in stack.enter_context(connected_listener()))
            ours, theirs = socket.socketpair()
            given = (disk, files, stack.enter_context(theirs).fileno())
            self._serial = SerialPort(Stream(*await asyncio.open_connection(sock=ours)), self._gate)
            server = launch.file_server(image, bwrap, self._share, listener)
            qemu = launch.machine(image, bwrap, kvm, self._memory_mb + _OWN_MEMORY_MB, *given)
            start = self._processes.start
            return [await start(server, listener), await start(qemu, *given)]

    async def _listen(self) -> None:
        assert self._serial
        try:
            await (
                self._serial.receive()
            )  # What is sent before the guest has opened its port is lost.
            setup = (self._share.mount_points, self._share.read_only_parent, self._gate is not None)
            self._serial.send(guest.SETUP, 0, marshal.dumps(setup, 4))
            self._processes.signal(signal.SIGSTOP)
            self._ready.set()
            while True:
                self._handle_frame(*await self._serial.receive())
        except GuestProtocolError:
            self._end("sent Byline a malformed message")
        except (OSError, EOFError):
            self._end("died")

    def _handle_frame(self, kind: int, number: int, body: bytes) -> None:
        if number not in self._commands:
            raise GuestProtocolError
        if kind == guest.OUTPUT:
            return self._commands[number].add(body)
        if kind != guest.EXIT or not (report := re.fullmatch(rb"(\d{1,3}) ([01])", body)):
            raise GuestProtocolError
        command = self._commands.pop(number)
        self._last_used = time.monotonic()
        if not self._commands:
            self._processes.signal(signal.SIGSTOP)
        return command.end(int(report[1]), report[2] == b"1")

    async def _stop_when_idle(self) -> None:
        await self._ready.wait()
        while True:
            await asyncio.sleep(disks.POLL_SECONDS)
            is_wanted = self._disk and self._disk.is_wanted
            is_stale = time.monotonic() - self._last_used > IDLE_SECONDS
            if not self._commands and (is_wanted or is_stale):
                return self._end("was idle")
