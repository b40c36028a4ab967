"""`byline proxy`."""

import errno
import os
import socket
import sys
from contextlib import suppress
from typing import Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.config.remote import URL, is_remote
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.terminal.output import say

HOST = "127.0.0.1"
_MOST_WORKERS = 256

Port = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, metavar="N", help="The port: by default 7468, or 0 for any free one."
    ),
]


def proxy(
    port: Port = None,
    workers: Annotated[
        str, typer.Option(metavar="N", help="Processes on the port, or auto for one to a core.")
    ] = "1",
) -> None:
    """Serve models to other agents and SDKs, until Ctrl-C.

    It listens on 127.0.0.1 only. `byline connect` sets a client up.
    """
    from byline.proxy.launch import become_proxy

    if is_remote():
        raise UsageError(f"{URL} names another proxy. Unset it to run one here.")
    count, listener = _worker_count(workers), listen_on(port)
    if sys.stderr.isatty():
        say("Every call needs a token: see `byline connect --help`. Ctrl-C stops the proxy.")
    become_proxy(listener, count)


def _worker_count(given: str) -> int:
    if given.lower() == "auto":
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count()
        return min(cores or 1, _MOST_WORKERS)
    with suppress(ValueError):
        if 1 <= int(given) <= _MOST_WORKERS:
            return int(given)
    raise UsageError(f"--workers takes a number from 1 to {_MOST_WORKERS}, or auto.")


def listen_on(port: int | None) -> socket.socket:
    settings = load_settings(Home.locate().config)
    port = settings.proxy.port if port is None else port
    try:
        return socket.create_server((HOST, port), backlog=1024)
    except OSError as error:
        cause = (
            "something is listening there already"
            if error.errno == errno.EADDRINUSE
            else "it is not allowed"
        )
        raise BylineError(f"Cannot use port {port}: {cause}. Choose another with --port.") from None
