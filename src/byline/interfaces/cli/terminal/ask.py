"""Putting a question to the person at the terminal."""

import sys
import termios

from byline.interfaces.cli.terminal.lines import read_burst
from byline.interfaces.cli.terminal.output import warn


async def ask(question: str) -> str:
    """The answer, in lower case. Ctrl-C cancels the task that is waiting for it."""
    while True:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before is no answer to this.
        print(question, end=" ", file=sys.stderr, flush=True)
        if "\n" not in (answer := (await read_burst()).removesuffix("\n")):
            return answer.strip().lower()
        warn("\nA paste is not taken as an answer.")
