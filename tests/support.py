"""Running the real command, and other things that several tests need."""

import json
import os
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import pexpect
import psutil
import pytest

from byline.agent import prompt
from byline.agent.session import rows
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.ledger.writer import Ledger
from byline.store.sessions.records import add_session, new_id
from byline.store.sessions.transcripts import add_entries
from tests.forks import HANDLE, behind

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-P", "-m", "byline"]
PATIENCE = 120
# For clients of http:// addresses. It trusts nobody, and loading the certificates takes 0.1 s.
NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
SMALL_TOOLS = prompt.plain(date(2026, 1, 1)).tools


def unavailable(reason):
    """Skips, except in CI, where nothing may."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def descendants(pid, containing=""):
    assert HANDLE not in psutil.Process(pid).cmdline(), "mark this test `fresh`"
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            if containing in " ".join(child.cmdline()):
                found.append(child)
        except psutil.Error:
            continue
    return found


def kill(process):
    """Kills one process, even if it is a fork, and waits for all that it started to end too."""
    family = _family(psutil.Process(process.pid))
    family[0].kill()
    process.communicate()
    eventually(lambda: all(map(is_gone, family)))


def _family(process):
    """It comes first. Forks are included, though they are their servers' children."""
    found = [behind(process)]
    for child in found[0].children():
        with suppress(psutil.Error):
            found += _family(child)
    return found


@contextmanager
def on_one_core():
    """Gives llama.cpp one thread. Several spin as they wait for each other on a busy machine."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def writing(database, liveness):
    with Driver(database) as driver, driver.transaction():
        ledger = Ledger(driver, liveness)
        with ledger.writing() as batch:
            yield ledger, batch


def record(database, liveness, receipt, close=True):
    with writing(database, liveness) as (_, batch):
        batch.open(receipt)
        if close:
            batch.close(receipt)


def create_session(database, workspace="/w", title="title"):
    with database.write() as connection:
        add_session(connection, session := new_id(), workspace, title)
    return session


class Byline:
    def __init__(self, home, workspace, forks=None):
        self.home, self.workspace = home, workspace
        self._command = forks.command(COMMAND) if forks else COMMAND
        self.env = os.environ | {"BYLINE_HOME": str(home.root), "BYLINE_CACHE": str(home.cache)}
        self._started = []

    def __call__(self, *arguments, status=0, **options):
        options = {"cwd": self.workspace, "input": "", "timeout": 5 * PATIENCE} | options
        done = subprocess.run(
            [*self._command, *map(str, arguments)],
            env=self.env,
            capture_output=True,
            text=True,
            **options,
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    def run(self, *arguments, status=0):
        return json.loads(self("run", "--json", *arguments, status=status).stdout)

    def rows(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json").stdout.splitlines()]

    def start(self, *arguments, may_fork=False):
        """A new interpreter by default, since most callers go on to signal it or look into it."""
        command = self._command if may_fork else COMMAND
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*command, *arguments], cwd=self.workspace, env=self.env, text=True, **pipes
        )
        self._started.append(process.kill)
        return process

    def terminal(self, *arguments):
        env = self.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": "1"}
        child = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], *arguments],
            cwd=self.workspace,
            env=env,
            timeout=PATIENCE,
            encoding="utf-8",
        )
        self._started.append(lambda: child.close(force=True))
        return child

    def begin(self, entry):
        """Makes a session that starts with `entry`, for --continue to find."""
        with Database(self.home.store) as database:
            created = create_session(database, str(self.workspace), "")
            with database.write() as connection:
                add_entries(connection, created, 0, rows([entry]))

    def configure(self, text):
        with self.home.config.open("a") as file:
            file.write(f"\n{text}\n")

    def without_retries(self):
        """For a test of how a failure ends a turn. An answer then streams into a pipe too."""
        self.configure("[limits]\nretries = 0")

    def close(self):
        for stop in self._started:
            stop()
