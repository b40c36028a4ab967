"""Times the agent against an upstream that answers at once.

    .venv/bin/python -m benchmarks.agent_speed

A two-turn task beside pi and Codex CLI, the overhead of a step in a long conversation, and the
size of the prompt.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.proxy_rig import BYLINE, KEY, Server, byline, environment, free_port, running
from tests.doubles import ResponsesDouble, Turn, call
from tests.proxy import real_clients
from tests.support import ROOT

CACHE = Path(os.environ.get("BYLINE_TEST_CACHE") or ROOT / ".tools/test-cache")
ROUNDS, MESSAGES, STEPS = 9, 1000, 40
MODEL, TASK, COMMAND = "openai/gpt-5.5", "Make the file.", "echo hello >made.txt"


class Upstream(ResponsesDouble):
    """It checks nothing, which would take time, and notes when it begins and ends each reply."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[tuple[float, float]] = []
        handler = self._server.RequestHandlerClass
        serve = handler.do_POST

        def timed(request: object) -> None:
            began = time.perf_counter()
            serve(request)
            self.times.append((began, time.perf_counter()))

        handler.do_POST = timed

    def accept(self, path: str, headers: dict, body: dict) -> Turn:
        self.requests[:] = [body]
        return self.script.pop(0)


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


def steps(bench: Bench) -> None:
    reads = []
    for number in range(MESSAGES // 2 + STEPS):
        (bench.workspace / f"{number}.txt").write_text(f"{number} {'word ' * 9}\n" * 5)
        reads.append(Turn("I will read on.", [call("read", path=f"{number}.txt")]))
    bench.upstream.times.clear()
    bench.timed([*BYLINE, "run", "Read."], bench.env("daemon"), *reads)
    gaps = [1000 * (began - ended) for (_, ended), (began, _) in pairwise(bench.upstream.times)]
    size = len(json.dumps(bench.upstream.requests[0])) // 1000
    print(f"A step at the start: {median(gaps[:STEPS]):.1f} ms")
    print(f"A step at {MESSAGES:,} messages ({size} KB): {median(gaps[-STEPS:]):.1f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, closing(Upstream()) as upstream:
        upstream.key = KEY
        bench = Bench(Path(scratch).resolve(), upstream)
        with bench.daemon():
            two_turns(bench)
            steps(bench)


if __name__ == "__main__":
    main()
