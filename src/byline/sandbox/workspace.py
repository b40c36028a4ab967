"""The interface through which tools run commands and use files."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from byline.core.system.tasks import uninterrupted
from byline.sandbox import files
from byline.sandbox.backends.base import Backend, Network
from byline.sandbox.boundary import Boundary, Denied, PathSet
from byline.sandbox.git.guard import GitGuard
from byline.sandbox.git.mounting import with_git_copies
from byline.sandbox.process import CommandLimits, Outcome, Process
from byline.sandbox.scratch import Scratch

_LONGEST_COMMAND = 100_000  # The kernel takes 128 KB in one argument.
_WATCH_SECONDS = 1
_KILLED = 137

Notes = list[str]  # For the model, on what the sandbox did around a command.


def check_command(command: str) -> None:
    if "\0" in command or len(command.encode()) > _LONGEST_COMMAND:
        raise Denied("The command is too long or holds a NUL. Write it to a file and run that.")


@dataclass(frozen=True)
class Sandbox:
    """Runs commands and reads and writes files, all within one boundary."""

    boundary: Boundary
    backend: Backend
    network: Network | None
    warn: Callable[[str], None]
    scratch: Scratch | None = None

    async def run(self, command: str, limits: CommandLimits) -> Outcome:
        notes: Notes = []
        async with self._around_command(notes) as boundary:
            with self._watching_network():
                outcome = await self._run_until_full(command, boundary, limits)
        if not notes:
            return outcome
        lines = [outcome.output.rstrip("\n"), *(f"[Sandbox: {note}]" for note in notes)]
        return replace(outcome, output="\n".join(filter(None, lines)))

    @asynccontextmanager
    async def background(self, command: str, limits: CommandLimits) -> AsyncIterator[Process]:
        notes: Notes = []
        try:
            async with self._around_command(notes) as boundary:
                with self._watching_network():
                    process = await self.backend.start(command, boundary, limits, self.network)
                watching = asyncio.create_task(self._stop_when_full(process))
                try:
                    yield process
                finally:
                    watching.cancel()
                    await process.stop()
        finally:
            for note in notes:
                self.warn(f"After a background process: {note}")

    def locate(self, name: str, *, writing: bool = False) -> Path:
        """The path on the host, of a name in the workspace, the lasting home or /tmp."""
        return self.locate_with_root(name, writing=writing)[1]

    def locate_with_root(self, name: str, *, writing: bool = False) -> tuple[Path, Path]:
        """First the folder that it lies in, from which it can be opened without following links."""
        found = self.boundary.locate_in_scratch(name)
        return found or (self.boundary.workspace, self.boundary.locate(name, writing=writing))

    def read(self, name: str) -> bytes:
        return files.read_file(*self.locate_with_root(name))

    def list(self, name: str) -> list[str]:
        (root, folder), is_private = self.locate_with_root(name), PathSet(self.boundary.private)
        listed = files.list_folder(root, folder)
        return [entry for entry in listed if not is_private(folder / entry)]

    def write(self, name: str, data: bytes) -> None:
        if found := self.boundary.locate_in_scratch(name):
            files.write_file(*found, data)
            return
        with self._guarding_git() as boundary:
            files.write_file(boundary.workspace, boundary.locate(name, writing=True), data)

    @asynccontextmanager
    async def _around_command(self, notes: Notes) -> AsyncIterator[Boundary]:
        with self._guarding_git() as boundary:
            if self.scratch and boundary.visible_repositories:
                async with with_git_copies(boundary, self.scratch.folder, notes) as with_git:
                    yield with_git
            else:
                yield boundary
        if (
            self.scratch
            and boundary.scratch
            and (gone := await asyncio.to_thread(self.scratch.trim))
        ):
            notes.append(
                f"The home folder and /tmp held over {self.scratch.limit_mb:,} MB, so Byline "
                f"emptied {' and '.join(gone)}. The user can raise scratch_mb under [limits]."
            )

    async def _run_until_full(
        self, command: str, boundary: Boundary, limits: CommandLimits
    ) -> Outcome:
        running = asyncio.create_task(self.backend.run(command, boundary, limits, self.network))
        full = asyncio.create_task(self._until_full())
        try:
            await asyncio.wait([running, full], return_when=asyncio.FIRST_COMPLETED)
        finally:
            running.cancel()
            full.cancel()
            await uninterrupted(asyncio.wait([running, full]))
        if running.cancelled():
            full.result()  # It may have failed.
            return Outcome("", _KILLED, "the size limit of the home folder and /tmp")
        return running.result()

    async def _stop_when_full(self, process: Process) -> None:
        await self._until_full()
        await process.stop()

    async def _until_full(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if self.scratch is None or not self.boundary.scratch:
                continue
            if await asyncio.to_thread(self.scratch.is_over_limit):
                return

    @contextmanager
    def _watching_network(self) -> Iterator[None]:
        """Warns if the network could not be set up, which the first command finds out."""
        known = self.network and self.network.problem
        yield
        if self.network and self.network.problem and not known:
            self.warn(self.network.problem)

    @contextmanager
    def _guarding_git(self) -> Iterator[Boundary]:
        guard = GitGuard(self.boundary, self.warn)
        try:
            yield guard.boundary
        finally:
            guard.disarm_new()
