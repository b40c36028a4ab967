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
