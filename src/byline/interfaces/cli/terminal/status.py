"""The one line that says what Byline is waiting for."""

import sys
import time
from typing import TYPE_CHECKING

from byline.core.conversation import Progress
from byline.interfaces.cli.terminal.output import one_line, say

if TYPE_CHECKING:
    from rich.progress import Progress as Bars


class StatusLine:
    """A bar that vanishes, in a terminal. Elsewhere, a line for each quarter of the way."""

    def __init__(self) -> None:
        self._bars: Bars | None = None
        self._showing: object = None

    def show(self, progress: Progress) -> None:
        if sys.stderr.isatty():
            self._draw(progress)
            return
        stage = (progress.label, 4 * progress.done // (progress.total or 1))
        if stage != self._showing:
            self._showing = stage
            say(f"{progress.label} {amount_of(progress)}".rstrip())

    def follow(self, event: object) -> None:
        """Shows a model's download or loading, and ignores a call's other events."""
        if isinstance(event, Progress) and event.unit != "tokens":
            self.show(event)

    def wait(self, label: str) -> None:
        """Shows a spinner, in a terminal only."""
        if sys.stderr.isatty():
            self._draw(Progress(label))

    def clear(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars = self._showing = None

    def _draw(self, progress: Progress) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
        from rich.progress import Progress as Bars

        if self._bars is None or self._showing != progress.label:
            self.clear()
            self._showing = progress.label
            self._bars = Bars(
                SpinnerColumn(),
                TextColumn("{task.description}", markup=False),
                *([BarColumn(bar_width=24)] if progress.total else []),
                TextColumn("{task.fields[amount]}", markup=False),
                TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bars.add_task(one_line(progress.label), total=progress.total or None, amount="")
            self._bars.start()
        self._bars.update(
            self._bars.task_ids[0], completed=progress.done, amount=amount_of(progress)
        )


def amount_of(progress: Progress) -> str:
    if not progress.total:
        return ""
    if progress.unit == "bytes":
        return f"{progress.done / 1e6:,.0f} of {progress.total / 1e6:,.0f} MB"
    if progress.unit == "tokens":
        return f"{progress.done:,} of {progress.total:,} tokens"
    return f"{progress.done / progress.total:.0%}"


class ByteMeter:
    """Shows progress through some files, once the work has taken half a second."""

    def __init__(self, draws: bool) -> None:
        self._status, self._draws = StatusLine(), draws
        self.begin("", 0)

    def begin(self, label: str, size: int) -> None:
        self._label, self._done, self._total = label, 0, size
        self._next = time.monotonic() + 0.5

    def advance(self, size: int) -> None:
        self._done = min(self._done + size, self._total)
        if self._draws and (now := time.monotonic()) > self._next:
            self._next = now + 0.1
            self._status.show(Progress(self._label, self._done, self._total, "bytes"))

    def close(self) -> None:
        self._status.clear()
