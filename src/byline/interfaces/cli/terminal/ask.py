"""Putting a question to the person at the terminal."""

import asyncio
import os
import sys
import termios


async def ask(question: str) -> str:
    """The answer, in lower case. Ctrl-C cancels the task that is waiting for it."""
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before is no answer to this.
    print(question, end=" ", file=sys.stderr, flush=True)
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(sys.stdin)
    if not (line := os.read(sys.stdin.fileno(), 4096)):
        raise EOFError
    return line.decode(errors="replace").strip().lower()
