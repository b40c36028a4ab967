"""The interface through which tools run commands and use files."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from byline.sandbox import files
from byline.sandbox.backends.base import Backend, Network
from byline.sandbox.boundary import Boundary, Denied, PathSet
from byline.sandbox.git.guard import GitGuard
from byline.sandbox.process import CommandLimits, Outcome, Process

_LONGEST_COMMAND = 100_000  # The kernel takes 128 KB in one argument.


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

    async def run(self, command: str, limits: CommandLimits) -> Outcome:
        with self._guarding_git() as boundary, self._watching_network():
            return await self.backend.run(command, boundary, limits, self.network)

    @asynccontextmanager
    async def background(self, command: str, limits: CommandLimits) -> AsyncIterator[Process]:
        with self._guarding_git() as boundary:
            with self._watching_network():
                process = await self.backend.start(command, boundary, limits, self.network)
            try:
                yield process
            finally:
                await process.stop()

    def locate(self, name: str) -> Path:
        return self.boundary.locate(name)

    def read(self, name: str) -> bytes:
        return files.read_file(self.boundary.workspace, self.locate(name))

    def list(self, name: str) -> list[str]:
        folder, is_private = self.locate(name), PathSet(self.boundary.private)
        listed = files.list_folder(self.boundary.workspace, folder)
        return [entry for entry in listed if not is_private(folder / entry)]

    def write(self, name: str, data: bytes) -> None:
        with self._guarding_git() as boundary:
            files.write_file(boundary.workspace, boundary.locate(name, writing=True), data)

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
