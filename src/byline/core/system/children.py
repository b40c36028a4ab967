"""Byline's helper processes, which never outlive the process that started them.

A child watches its standard input. The parent holds the other end, so the child reads
end-of-file when the parent closes it or dies, even by `kill -9`.
"""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any


async def spawn(
    module: str, *arguments: str, env: Mapping[str, str], **options: Any
) -> asyncio.subprocess.Process:
    # -P and the working folder keep a workspace's files from being imported in place of ours.
    # A session of its own keeps the terminal's Ctrl-C for the parent to interpret.
    return await asyncio.create_subprocess_exec(
        *_command(module, *arguments),
        stdin=asyncio.subprocess.PIPE,
        cwd="/",
        env=env,
        start_new_session=True,
        **options,
    )


def run(module: str, given: bytes, env: Mapping[str, str], seconds: float) -> bytes:
    """Blocks for the output of a child that reads all its input, answers and ends by itself."""
    return subprocess.check_output(
        _command(module),
        input=given,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=env,
        start_new_session=True,
        timeout=seconds,
    )


def _command(module: str, *arguments: str) -> tuple[str, ...]:
    return sys.executable, "-P", "-m", module, *arguments


async def stop(child: asyncio.subprocess.Process, patience: float = 5) -> None:
    assert child.stdin is not None
    child.stdin.close()
    try:
        await asyncio.wait_for(child.wait(), patience)
    except TimeoutError:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()


def when_orphaned(action: Callable[[], object]) -> None:
    """In the child: run `action`, on another thread, once the parent has gone."""

    def watch() -> None:
        while os.read(0, 1024):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()
