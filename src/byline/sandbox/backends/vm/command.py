"""One command in a guest, as the host follows it."""

import asyncio
from collections.abc import Callable

from byline.core.errors import BylineError
from byline.sandbox.process import ClippedOutput, CommandLimits, Outcome

_WATCH_SECONDS = 0.2
_KILL_SECONDS = 10
KILLED = 137


class GuestCommand:
    """The output and outcome of a command that runs in a guest."""

    def __init__(
        self, limits: CommandLimits, kill: Callable[[], None], stop_machine: Callable[[], None]
    ) -> None:
        """`kill` asks the guest to end the command. `stop_machine` is for when it does not."""
        self.outcome: Outcome | None = None
        self._limits, self._kill, self._stop_machine = limits, kill, stop_machine
        self._whole, self._unread = ClippedOutput(limits.output), ClippedOutput(limits.output)
        self._ended = asyncio.Event()
        self._stopped_for: str | None = None
        self._lost: str | None = None

    def add(self, data: bytes) -> None:
        self._whole.add(data)
        self._unread.add(data)
        if self._limits.on_output:
            self._limits.on_output(data)

    def send(self, data: bytes) -> None:
        raise BylineError(
            "A process in a virtual machine takes no input from here. Start it as "
            "`mkfifo /tmp/in; COMMAND <>/tmp/in`, and write to /tmp/in with bash."
        )

    def end(self, status: int, out_of_memory: bool = False) -> None:
        memory = f"the memory limit of {self._limits.memory_mb} MB" if out_of_memory else None
        self.outcome = Outcome(self._whole.take(final=True), status, self._stopped_for or memory)
        self._ended.set()

    def machine_ended(self, why: str) -> None:
        if self._stopped_for is None:
            self._lost, self._stopped_for = why, f"the end of the virtual machine, which {why}"
        self.end(KILLED)

    def read(self) -> str:
        return self._unread.take(final=self.outcome is not None)

    async def wait(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self._ended.wait(), seconds)
        except TimeoutError:
            return

    async def stop(self) -> None:
        if self.outcome is None:
            self._kill()
            try:
                await self.wait(_KILL_SECONDS)
            finally:
                if self.outcome is None:
                    self._stop_machine()
            await self._ended.wait()

    async def finish(self, clock: Callable[[], float]) -> Outcome:
        """Waits for the end, or the time limit. If the caller is cancelled, it is stopped."""
        deadline = clock() + self._limits.seconds
        try:
            while self.outcome is None and clock() < deadline:
                await self.wait(_WATCH_SECONDS)
            if self.outcome is None:
                self._stopped_for = f"the time limit of {self._limits.seconds:.0f} s"
        finally:
            await self.stop()
        if self._lost:
            raise BylineError(
                f"The virtual machine {self._lost}, so the command may not have finished. "
                "The next command starts it again."
            )
        assert self.outcome
        return self.outcome
