"""A real PostgreSQL and a real Temporal, on the loopback interface."""

import os
import secrets
import signal
import subprocess
from contextlib import suppress

import psutil
import psycopg
import pytest

from benchmarks.proxy_rig import free_port
from tests.conda import fetch
from tests.support import eventually

either_database = pytest.mark.parametrize(
    "home", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)
on_postgres = pytest.mark.parametrize(
    "home", [pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)

# PostgreSQL will not run as root. In a user namespace, root can go by another number.
_NOT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


def _programs(cache):
    return fetch(cache / "servers", "postgresql 18.*", "temporalio-cli 1.7.*") / "bin"


class _Server:
    def start(self):
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)

        def is_up():
            assert self._process.poll() is None, (self.folder / "log").read_text()
            return self._answers()

        eventually(is_up)
        return self

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def cpu_seconds(self):
        head = psutil.Process(self._process.pid)
        while True:
            with suppress(psutil.NoSuchProcess):  # One that has just ended now counts in `head`.
                return sum(sum(it.cpu_times()[:4]) for it in (*head.children(), head))
            head.status()  # Raises if it is the server itself that has gone.

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Postgres(_Server):
    def __init__(self, cache, folder, durable=False):
        self.folder, self.port, programs = folder, free_port(), _programs(cache)
        data = ["-D", folder / "data"]
        # An order of text that is not the bytes', as most servers have.
        text = ["-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        initdb = [programs / "initdb", *data, *text, "-U", "byline", "--no-sync"]
        subprocess.run([*_NOT_ROOT, *initdb], check=True, capture_output=True)
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._command = [*_NOT_ROOT, programs / "postgres", *data, *where]
        if not durable:
            self._command.append("-F")

    def url(self, name="postgres"):
        return f"postgresql://byline@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"store_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} STRATEGY FILE_COPY")
        return self.url(name)

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Temporal(_Server):
    def __init__(self, cache, folder):
        self.folder, port = folder, free_port()
        self._program, self.address = _programs(cache) / "temporal", f"127.0.0.1:{port}"
        where = ["--ip", "127.0.0.1", "--port", str(port)]
        self._command = [self._program, "server", "start-dev", "--headless", *where]

    def ask(self, *arguments):
        command = [self._program, *arguments, "--address", self.address, "--output", "json"]
        return subprocess.run(command, capture_output=True, text=True)

    def _answers(self):
        return self.ask("operator", "namespace", "describe", "-n", "default").returncode == 0
