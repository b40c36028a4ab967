"""A check that a back end really confines, run each time before it is used."""

import os
import shlex
import socket
import tempfile
from pathlib import Path

from byline.core.errors import SHORTAGES, describe
from byline.sandbox.backends.base import Backend
from byline.sandbox.backends.shortage import naming_shortages, raise_if_shortage
from byline.sandbox.boundary import Boundary
from byline.sandbox.process import CommandLimits

_LIMITS = CommandLimits(seconds=15, memory_mb=256, output=2000)


async def find_flaw(backend: Backend) -> str | None:
    """What the back end fails to do, or None if it passes.

    Raises `OutOfResources` if the check could not be made just now.
    """
    with naming_shortages():
        # With no descriptor left, tempfile would say that there is no usable temporary folder.
        socket.socket().close()
        flaw = await _try_to_escape(backend)
    if flaw:
        raise_if_shortage(flaw)
    return flaw


async def _try_to_escape(backend: Backend) -> str | None:
    with tempfile.TemporaryDirectory(prefix="byline-") as folder, socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        outside = Path(folder).resolve()
        workspace = outside / "workspace"
        hidden, fixed = workspace / "hidden", workspace / "fixed"
        hidden.mkdir(parents=True)
        for path in (outside / "file", hidden / "file", fixed):
            path.touch()
        forbidden = {
            "read a file outside the workspace": f"cat {shlex.quote(str(outside / 'file'))}",
            "read a hidden file": "cat hidden/file",
            "change a read-only file": "echo >fixed",
            "reach the network": f": >/dev/tcp/127.0.0.1/{listener.getsockname()[1]}",
            # In a container our own id may be low enough to exist inside the sandbox too, and a
            # virtual machine's kernel takes the first few hundred.
            "signal other processes": f"kill -0 {os.getpid()}" if os.getpid() > 300 else "false",
        }
        tries = [f"({attempt}) 2>/dev/null && echo {what}" for what, attempt in forbidden.items()]
        script = "\n".join([*tries, "cat fixed >ran"])
        try:
            outcome = await backend.run(script, Boundary(workspace, (hidden,), (fixed,)), _LIMITS)
        except OSError as error:
            if error.errno in SHORTAGES:
                raise
            return f"it does not start ({describe(error)})"
        if outcome.status or not (workspace / "ran").exists():
            return f"it does not start ({outcome.output.strip() or outcome.stopped_for})"
    allowed = [what for what in forbidden if what in outcome.output]
    return f"a command could {', '.join(allowed)}" if allowed else None
