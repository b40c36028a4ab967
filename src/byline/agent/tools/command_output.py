"""Following a command's output: shown to the user as it comes, and kept if it has to be cut."""

import asyncio
import secrets
from collections.abc import Callable

from byline.core.errors import BylineError
from byline.sandbox.process import ClippedOutput
from byline.sandbox.workspace import Sandbox

_SHOWN_SECONDS = 0.2
_SHOWN_BYTES = 4000  # Each time.
_KEPT_BYTES = 4 * 2**20


class OutputFollower:
    """Takes every byte that one command prints."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.size = 0
        self._show = show
        self._whole, self._unshown = ClippedOutput(_KEPT_BYTES), ClippedOutput(_SHOWN_BYTES)
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._whole.add(data)
        self._unshown.add(data)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_SHOWN_SECONDS, self._flush)

    def close(self) -> None:
        """The result has whatever was not yet shown."""
        if self._timer:
            self._timer.cancel()

    def save(self, sandbox: Sandbox) -> str:
        """A line that tells the model where the output is."""
        path = f"/tmp/byline/output-{secrets.token_hex(3)}.txt"
        try:
            sandbox.write(path, self._whole.take(final=True).encode())
        except (BylineError, OSError):
            return "[To see what was left out, send the output to a file.]"
        what = "All of the output is" if self.size <= _KEPT_BYTES else "Its first and last 2 MB are"
        return f"[{what} in {path}.]"

    def _flush(self) -> None:
        self._timer = None
        self._show(self._unshown.take(final=False))
