"""The last few lines of the terminal, which are redrawn, under a scrollback that only grows."""

import asyncio
import io
import os
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, VerticalAlign, Window
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.text import Text

from byline.interfaces.cli.terminal.editor import Editor
from byline.interfaces.cli.terminal.lines import PAUSE_SECONDS
from byline.interfaces.cli.terminal.paste_input import PasteAwareInput
from byline.interfaces.cli.terminal.styled import to_ansi

_FRAME_SECONDS = 0.04


@dataclass(frozen=True)
class Frame:
    """The lines around the editor."""

    above: list[Text] = field(default_factory=list)
    below: list[Text] = field(default_factory=list)


class Display:
    """Draws the editor, and prints above it. Meanwhile, so does `print`."""

    def __init__(self, editor: Editor, compose: Callable[[], Frame]) -> None:
        self._compose, self._frame, self._stdout = compose, Frame(), sys.stdout
        self._unprinted: deque[str] = deque()
        self._is_drawn = False
        self.input = PasteAwareInput(sys.stdin)
        output = _FrameOutput.from_pty(
            sys.stdout, os.environ.get("TERM"), ColorDepth.from_env(), enable_bell=False
        )
        assert isinstance(output, _FrameOutput)
        self._output, output.enable_cpr = output, False
        parts = [
            _window(lambda: self._frame.above),
            editor.container,
            _window(lambda: self._frame.below),
        ]
        self._app: Application[None] = Application(
            Layout(HSplit(parts, align=VerticalAlign.TOP), editor.window),
            key_bindings=editor.bindings,
            erase_when_done=True,
            min_redraw_interval=_FRAME_SECONDS,
            before_render=self._begin_frame,
            after_render=self._end_frame,
            input=self.input,
            output=output,
        )
        self._app.ttimeoutlen = PAUSE_SECONDS

    @property
    def width(self) -> int:
        return self._output.get_size().columns

    @property
    def height(self) -> int:
        return self._output.get_size().rows

    def print(self, lines: Iterable[Text]) -> None:
        self.write(to_ansi(lines))

    def write(self, text: str) -> None:
        """From any thread."""
        if not text:
            return
        self._unprinted.append(text)
        if self._is_drawn:
            self._app.invalidate()
        else:
            self._print_directly()

    def redraw(self) -> None:
        self._app.invalidate()

    def repaint(self) -> None:
        """Draws every cell again, not only those that differ."""
        self._unprinted.append("")
        self._app.invalidate()

    @asynccontextmanager
    async def running(self, on_hang_up: Callable[[], None]) -> AsyncIterator[None]:
        started = asyncio.Event()

        async def run() -> None:
            try:
                with suppress(EOFError, OSError):
                    await self._app.run_async(started.set, False, handle_sigint=False)
            finally:
                self._is_drawn = False
                started.set()
                on_hang_up()

        self._is_drawn, task = True, asyncio.create_task(run())
        writer = _Writer(self.write, self._stdout.fileno())
        try:
            await started.wait()
            with redirect_stdout(writer), redirect_stderr(writer):
                yield
        finally:
            if self._app.is_running and not self._app.is_done:
                self._app.exit()
            await task
            self._print_directly()

    @asynccontextmanager
    async def suspended(self) -> AsyncIterator[None]:
        """Hands the terminal to code that reads it by itself."""
        async with in_terminal():
            self._is_drawn = False
            self._print_directly()
            try:
                yield
            finally:
                self._is_drawn = self._app.is_running

    def _begin_frame(self, _: object) -> None:
        self._frame = self._compose()
        self._output.is_mid_frame = True
        if self._unprinted:
            self._app.renderer.erase()
            text = self._take_unprinted()
            lines, end, partial = text.rpartition("\n")
            self._output.write_raw(lines + end)
            if partial:  # The editor must begin on a line of its own.
                self._unprinted.appendleft(partial)

    def _end_frame(self, _: object) -> None:
        self._output.is_mid_frame = False
        with suppress(OSError):  # The terminal has gone, which the input will tell.
            self._output.flush()

    def _print_directly(self) -> None:
        with suppress(OSError):
            self._stdout.write(self._take_unprinted())
            self._stdout.flush()

    def _take_unprinted(self) -> str:
        return "".join(self._unprinted.popleft() for _ in range(len(self._unprinted)))


class _FrameOutput(Vt100_Output):
    """Erases, prints and draws in a single write, so that nothing flickers."""

    is_mid_frame = False

    def flush(self) -> None:
        if not self.is_mid_frame:
            super().flush()


class _Writer(io.TextIOBase):
    """Stands in for standard output and standard error."""

    def __init__(self, write: Callable[[str], None], descriptor: int) -> None:
        self._write, self._descriptor = write, descriptor

    def write(self, text: str) -> int:
        self._write(text)
        return len(text)

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor


def _window(lines: Callable[[], list[Text]]) -> Window:
    control = FormattedTextControl(lambda: ANSI(to_ansi(lines()).removesuffix("\n")))
    return Window(control, height=lambda: len(lines()))
