"""Times the agent against an upstream that answers at once.

    .venv/bin/python -m benchmarks.agent_speed [steps]

A two-turn task beside pi and Codex CLI, the overhead of a step in a long conversation, and the
size of the prompt. With `steps`, only the steps.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler
from itertools import cycle, pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.proxy_rig import BYLINE, KEY, Server, byline, environment, frame, free_port, running
from byline.agent.entries import AssistantMessage, encode
from byline.agent.search.indexing import index_batch
from byline.agent.session import load_entries
from byline.core.config import Home
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.sessions.transcripts import Row, add_entries
from tests.doubles import ResponsesDouble, Turn, call
from tests.proxy import real_clients
from tests.support import ROOT

CACHE = Path(os.environ.get("BYLINE_TEST_CACHE") or ROOT / ".tools/test-cache")
ROUNDS, MESSAGES, STEPS = 9, (1000, 10_000), 40
MODEL, TASK, COMMAND = "openai/gpt-5.5", "Make the file.", "echo hello >made.txt"


class Exchange(NamedTuple):
    began: float
    arrived: float
    answered: float
    size: int


class Upstream(ResponsesDouble):
    """It checks nothing, and notes when each request begins, has arrived and is answered."""

    def __init__(self) -> None:
        super().__init__()
        self.exchanges: list[Exchange] = []
        self.parses = True
        handler = self._server.RequestHandlerClass
        serve = handler.do_POST
        handler.do_POST = lambda request: (serve if self.parses else self._answer_unread)(request)

    def accept(self, path: str, headers: dict, body: dict) -> Turn:
        self.requests[:] = [body]
        return self.script.pop(0)

    def _answer_unread(self, request: BaseHTTPRequestHandler) -> None:
        """None of its own work falls between one reply and the next request, but reading that."""
        began, size = time.perf_counter(), int(request.headers["content-length"])
        request.rfile.read(size)
        arrived = time.perf_counter()
        body = {"model": MODEL.partition("/")[2], "include": ["reasoning.encrypted_content"]}
        events = b"".join(map(frame, self.events(self.reply(self.script.pop(0), body), body)))
        head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n"
        self.exchanges.append(Exchange(began, arrived, time.perf_counter(), size))
        request.wfile.write(head % len(events) + events)


class Bench:
    def __init__(self, scratch: Path, upstream: Upstream) -> None:
        self.upstream, self.workspace, self.user = upstream, scratch / "work", scratch / "user"
        self.workspace.mkdir()
        self.homes = {name: scratch / name for name in ("cold", "daemon")}
        for home in self.homes.values():
            home.mkdir(mode=0o700)
            lane = f'[lanes.openai]\nbase_url = "{upstream.url}"\nkey_env = "LANE_KEY"'
            (home / "config.toml").write_text(f'default = "{MODEL}"\n{lane}\n[limits]\nsteps = 999')

    def env(self, home: str) -> dict[str, str]:
        return environment(self.homes[home]) | {"BYLINE_CACHE": str(CACHE)}

    def timed(self, command: list, env: dict[str, str], *turns: Turn) -> float:
        self.upstream.script[:] = [*turns, Turn("Done.")]
        began = time.perf_counter()
        done = subprocess.run(command, env=env, cwd=self.workspace, input=b"", capture_output=True)
        seconds = time.perf_counter() - began
        assert done.returncode == 0 and not self.upstream.script, done.stderr.decode()
        return seconds

    def task(self, command: list, env: dict[str, str], tool: tuple[str, str]) -> float:
        seconds = self.timed([*command, TASK], env, Turn(calls=[tool]))
        (self.workspace / "made.txt").unlink()  # Which also shows that it was made.
        return seconds

    def peer(self, client: str, *flags: str) -> tuple[list, dict[str, str]]:
        """Set up as for Byline's proxy, but on the upstream's own port."""
        programs, port = real_clients.install(CACHE), self.upstream.url.rpartition(":")[2]
        made = json.loads(byline(self.homes["cold"], "connect", client, "--json", "--port", port))
        for name, content in made["files"].items():
            (path := self.user / name.removeprefix("~/")).parent.mkdir(parents=True)
            path.write_text(content)
        path = os.pathsep.join([*map(str, programs), os.defpath])
        nowhere = {"HTTPS_PROXY": self.upstream.url, "NO_PROXY": "127.0.0.1"}
        env = {"HOME": str(self.user), "PATH": path, **real_clients.OFFLINE, **nowhere}
        return [programs[0] / client, *flags], env | made["env"]

    @contextmanager
    def daemon(self) -> Iterator[str]:
        port, log = free_port(), self.homes["daemon"] / "log"
        command = [*BYLINE, "serve", "--port", str(port)]
        with running(Server(command, self.env("daemon"), port, "/healthz", log)) as server:
            yield server.url


def two_turns(bench: Bench) -> None:
    shell, unconfined = call("bash", command=COMMAND), ("--sandbox", "danger-full-access")
    pi = bench.peer("pi", "--provider", "byline", "--model", MODEL, "-p")
    flags = ("exec", "--skip-git-repo-check", *unconfined, *real_clients.QUIET_CODEX)
    codex = bench.peer("codex", *flags)
    runners: dict[str, Callable[[], float]] = {
        "pi": lambda: bench.task(*pi, shell),
        "Codex CLI": lambda: bench.task(*codex, call("exec_command", cmd=COMMAND)),
        "Byline, with the daemon": lambda: bench.task([*BYLINE, "run"], bench.env("daemon"), shell),
        "Byline, from cold": lambda: bench.task([*BYLINE, "run"], bench.env("cold"), shell),
    }
    rounds = [{name: run() for name, run in runners.items()} for _ in range(ROUNDS + 1)][1:]
    seconds = {name: median(each[name] for each in rounds) for name in runners}
    for name, took in seconds.items():
        print(f"{name}: {took:.2f} s, {took / seconds['pi']:.2f} times pi's")
    request = bench.upstream.requests[0]
    size = len(json.dumps([request["instructions"], request["tools"]], separators=(",", ":")))
    print(f"The prompt and {len(request['tools'])} tools: {size:,} bytes")


def steps(bench: Bench, lengths: tuple[int, ...] = MESSAGES) -> None:
    reads = []
    for number in range(STEPS):
        (bench.workspace / f"{number}.txt").write_text(f"{number} {'word ' * 9}\n" * 5)
        reads.append(Turn("I will read on.", [call("read", path=f"{number}.txt")]))
    bench.upstream.parses, exchanges = False, bench.upstream.exchanges
    for messages in (0, *lengths):
        if messages:
            lengthen(bench.homes["daemon"], messages)
        exchanges.clear()
        began = time.perf_counter()
        command = [*BYLINE, "run", *(["--continue"] if messages else []), "Read."]
        bench.timed(command, bench.env("daemon"), *reads)
        step = median(new.arrived - old.answered for old, new in pairwise(exchanges))
        sending = median(it.arrived - it.began for it in exchanges)
        print(
            f"A step at {messages:,} messages ({exchanges[0].size // 1000:,} KB): "
            f"{1000 * step:.1f} ms, of which {1000 * sending:.1f} to send the provider the body. "
            f"From the command to its first request: {exchanges[0].arrived - began:.2f} s"
        )


def lengthen(home: Path, messages: int) -> None:
    """Repeats the latest session's first steps in the store, since taking them all is slow."""
    with Database(Home(home, CACHE).database) as database:
        latest = "SELECT id FROM sessions ORDER BY updated DESC LIMIT 1"
        [(session,)] = database.query(Driver.run, latest)
        entries = load_entries(database, session)
        kinds = [type(it) for it in entries]
        first = kinds.index(AssistantMessage)
        stored = [encode(it) for it in entries[first : first + 3 * STEPS]]
        missing = messages // 2 - kinds.count(AssistantMessage)
        ids = re.compile(r'"(call|fc|msg|rs)_[0-9a-f]{6}')
        copies = [
            Row(ids.sub(rf'"\1_{len(entries) + number // 3:06x}', entry))
            for number, entry in zip(range(3 * missing), cycle(stored))
        ]
        with database.write() as connection:
            add_entries(connection, session, len(entries), [*copies, Row(encode(entries[-1]))])
        while index_batch(database):  # A real conversation was indexed as it grew.
            pass


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, closing(Upstream()) as upstream:
        upstream.key = KEY
        bench = Bench(Path(scratch).resolve(), upstream)
        with bench.daemon():
            if sys.argv[1:] != ["steps"]:
                two_turns(bench)
            steps(bench)


if __name__ == "__main__":
    main()
