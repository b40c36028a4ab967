"""Finding ripgrep, and running it so that it opens no file.

It runs outside the sandbox, where a link that a command swapped in could lead it to any file. So
it only lists folders, and matches text that Byline has read and sends to its standard input.
"""

import asyncio
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from byline.core.errors import BylineError
from byline.sandbox.backends import conda
from byline.sandbox.boundary import Boundary

TimeLeft = Callable[[], float]  # The seconds that remain. Raises TimeoutError if none do.

_PACKAGE = "ripgrep"
_PLACE = re.compile(rb"(?m)^(\d+):(\d+):")


class BadPattern(BylineError):
    """ripgrep cannot use the pattern."""


async def find(boundary: Boundary, cache: Path, say: Callable[[str], None]) -> Path:
    """The machine's own, or else one from conda-forge."""
    if installed := _installed(boundary):
        return installed
    if not (prefix := conda.fetched(cache, _PACKAGE)):
        say("Fetching ripgrep, for searching files, from conda-forge. This happens once.")
        try:
            # In a thread, since it may wait for another session's lock.
            fetching = conda.fetch(cache, _PACKAGE, ">=13")
            prefix = await asyncio.to_thread(asyncio.run, fetching)
        except BylineError as error:
            raise BylineError(
                f"{error}. Use grep in bash instead, or ask the user to install ripgrep."
            ) from None
    return prefix / "bin" / "rg"


class Ripgrep(Struct, frozen=True):
    """The program, for the length of one search."""

    program: Path
    time_left: TimeLeft

    def files(
        self, root: Path, folder: str, ignoring: Iterable[str], only: Iterable[str] = ()
    ) -> list[str]:
        """The ordinary files in `folder`, named from `root`. `ignoring` is as in a .gitignore."""
        options = ["--files", "--null", "--hidden", "--no-ignore", "--ignore-file=/dev/stdin"]
        options += [f"--glob={glob}" for glob in only]
        rules = "\n".join(ignoring).encode(errors="replace")
        listed = self._run([*options, "--", f"./{folder}"], rules, root).stdout
        return sorted(os.path.normpath(it) for it in os.fsdecode(listed).split("\0")[:-1])

    def matches(self, pattern: Sequence[str], text: bytes) -> list[tuple[int, int]]:
        """Each matching line, and the byte at which its first match begins, both from 0."""
        options = ["--line-number", "--column", "--max-columns=1", "--text", "--encoding=none"]
        done = self._run([*options, *pattern, "-"], text, Path("/"))
        if done.returncode not in (0, 1):
            said = done.stderr.decode(errors="replace")
            reason = re.search(r"(?m)^error: (.*)", said) or re.search(r"(?:rg: )?(.*)", said)
            raise BadPattern(reason[1][:80] if reason else "")
        return [(int(line) - 1, int(column) - 1) for line, column in _PLACE.findall(done.stdout)]

    def _run(
        self, arguments: list[str], given: bytes, folder: Path
    ) -> subprocess.CompletedProcess[bytes]:
        command = [str(self.program), "--no-config", *arguments]
        try:
            return subprocess.run(
                command,
                input=given,
                capture_output=True,
                cwd=folder,
                env={},
                timeout=self.time_left(),
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError from None


def _installed(boundary: Boundary) -> Path | None:
    """Not a version manager's shim, which would ask the workspace what to run."""
    if not (found := boundary.which("rg")):
        return None
    real = Path(found).resolve()
    with suppress(OSError), real.open("rb") as file:
        is_program = real.name == "rg" and file.read(2) != b"#!"
        return real if is_program and not real.is_relative_to(boundary.workspace) else None
    return None
