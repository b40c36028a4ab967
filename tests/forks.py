"""Starting Byline's processes by forking one that has already done the slow imports.

Importing is most of what a short command costs. A fork is still a process of its own, which runs
the real entry point with its own arguments, environment, folder, cores and descriptors. Whoever
starts it holds `fork_handle.py`, which passes on signals and the exit status.

Its parent, its entries in /proc, its resource limits, its hash seed and its first imports come from
the server. A test that depends on one of those is marked `fresh`, and gets new interpreters.
"""

import asyncio
import fcntl
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

HANDLE = str(Path(__file__).with_name("fork_handle.py"))
_COMMAND = (
    "byline.interfaces.cli.app aiohttp.web jinja2 psutil sqlalchemy.dialects.sqlite "
    "typer._adapters ctypes PIL.Image sqlite3 "
    "tzlocal byline.store byline.llm.routing"
)
_HOST = "byline.interfaces.cli.connection byline.server.daemon"  # For commands that host sessions.
# Of Byline itself, only what each program always begins with. The rest is imported as it is for a
# user, so a command never holds the code that reads keys, and a circular import still fails.
PRELOADED = {
    "byline": _COMMAND,
    "byline-run": f"{_COMMAND} byline.interfaces.cli.conversations.run {_HOST}",
    "byline-serve": f"{_COMMAND} byline.interfaces.channels.service {_HOST} "
    "byline.interfaces.web.site cryptography.x509 prometheus_client",
    "byline.proxy": "byline.proxy.server sqlalchemy.dialects.sqlite uvloop",
}
_create_subprocess_exec = asyncio.create_subprocess_exec


class Forks:
    """The servers whose sockets are in `folder`."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, command):
        match command:
            case [python, "-P", "-m", module, *arguments] if module in PRELOADED:
                return [python, "-I", "-S", HANDLE, f"{self.folder}/{module}", *arguments]
        return command

    async def create_subprocess_exec(self, *command, **options):
        """In place of asyncio's, it makes Byline's proxy a fork too."""
        return await _create_subprocess_exec(*self.command(command), **options)


def behind(process):
    """The fork that a `psutil.Process` is the handle of, once it runs, or else that process."""
    match process.cmdline():
        case [_, "-I", "-S", script, address, *_] if script == HANDLE:
            with suppress(FileNotFoundError, ValueError):
                return type(process)(int(Path(address).with_name(f"{process.pid}.pid").read_text()))
    return process


@contextmanager
def serving():
    # Not under pytest's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        for module in PRELOADED:
            with socket.create_server(f"{folder}/{module}", family=socket.AF_UNIX) as listener:
                server = subprocess.Popen(
                    [sys.executable, "-P", __file__, str(listener.fileno())],
                    pass_fds=[listener.fileno()],
                    # Python sets up its streams once, so they must be pipes, as a fork's will be.
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    start_new_session=True,
                )
            servers.enter_context(server)
        yield Forks(folder)


def _serve(listener):
    address = Path(listener.getsockname())
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        return  # No test needed this server, so it was spared its imports.
    for name in PRELOADED[address.name].split():
        importlib.import_module(name)
    gc.freeze()  # Or a fork's first collection would copy every page.
    asyncio.create_subprocess_exec = Forks(address.parent).create_subprocess_exec

    with listener:
        connection = _fork_for_each_connection(listener)
    with connection, connection.makefile("rb") as wire:
        descriptors = socket.recv_fds(connection, 1, 64)[1]
        handle, numbers, arguments, folder, env, cores = marshal.load(wire)
        if pid := os.fork():
            for descriptor in descriptors:
                os.close(descriptor)
            _watch(pid, connection, wire)

    (address.parent / f"{handle}.pid").write_text(str(os.getpid()))
    _renumber(descriptors, numbers)
    os.chdir(folder)
    os.sched_setaffinity(0, cores)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    runpy.run_module(address.name.partition("-")[0], run_name="__main__", alter_sys=True)


def _fork_for_each_connection(listener):
    """Returns only in a fork. The server itself ends with its standard input."""
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # It leaves no zombies.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, before)
            return connection
        connection.close()
    os._exit(0)


def _watch(pid, connection, wire):
    """Gives the process its handle's signals, and the handle its status. It never returns."""

    def pass_on_signals():
        with suppress(OSError):
            while number := wire.read(1):
                os.kill(pid, number[0])
            os.kill(pid, signal.SIGKILL)  # The handle was killed.

    threading.Thread(target=pass_on_signals).start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        connection.send(bytes([status if status >= 0 else 128 - status]))
    os._exit(0)


def _renumber(descriptors, numbers):
    # First out of the way, since one may have arrived under the number that another needs.
    spares = [fcntl.fcntl(it, fcntl.F_DUPFD, max(numbers) + 1) for it in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for spare, number in zip(spares, numbers, strict=True):
        os.dup2(spare, number)
        os.close(spare)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
