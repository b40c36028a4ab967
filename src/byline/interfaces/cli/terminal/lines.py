"""Reading whole lines from a terminal that does its own editing, with a paste kept together."""

import asyncio
import os
import select
import sys
import termios
from contextlib import suppress

from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.output import say

PAUSE_SECONDS = 0.05  # Input with no gap this long in it is one burst.


async def read_entered() -> Entered:
    """Raises EOFError at Ctrl-D. A paste of several lines waits for Enter."""
    pasted = ""
    while "\n" in (text := await read_burst()).removesuffix("\n"):
        if not pasted:
            say("\nEnter sends what you pasted.")
        pasted += text
    return Entered((pasted + text).strip(), text, is_paste=bool(pasted))


async def read_burst() -> str:
    """A line, and whatever comes straight after it."""
    loop, ready, terminal = asyncio.get_running_loop(), asyncio.Event(), sys.stdin.fileno()
    loop.add_reader(terminal, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(terminal)
    data = b""
    with suppress(OSError, termios.error):  # The terminal has gone.
        if data := os.read(terminal, 65536):
            data += _rest_of_burst(terminal)
    if not data:
        raise EOFError
    return data.decode(errors="replace")


def _rest_of_burst(terminal: int) -> bytes:
    """With line editing off, since that keeps back a last line that has no line end."""
    before, unedited, data = termios.tcgetattr(terminal), termios.tcgetattr(terminal), b""
    unedited[3] &= ~termios.ICANON
    unedited[6][termios.VMIN], unedited[6][termios.VTIME] = 1, 0
    termios.tcsetattr(terminal, termios.TCSANOW, unedited)
    try:
        while select.select([terminal], [], [], PAUSE_SECONDS)[0]:
            if not (more := os.read(terminal, 65536)):
                break
            data += more
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, before)
    return data.replace(b"\0", b"")  # What is left of a Ctrl-D.
