"""Calls through proxies that are killed now and then, to an upstream that fails at random."""

import argparse
import asyncio
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import uvloop

from benchmarks.fault_wire import GONE, WORDS, Client, Upstream
from benchmarks.proxy_rig import BYLINE, Server, byline, environment, free_port, start_byline
from byline.core.config import Home
from byline.store import Database

SETTINGS = """
lanes.one = {{ kind = "chat", base_url = "{url}" }}
lanes.two = {{ kind = "chat", base_url = "{url}" }}
routes.any.models = ["one/model", "two/model"]
models."one/model".price = {{ input = 1, output = 1 }}
models."two/model".price = {{ input = 2, output = 2 }}
budget.day = 1e6
timeouts = {{ first_byte = 1, silence = 0.5 }}
proxy.cooldown_seconds = 0.05
"""
ENDS = {
    "chat": "data: [DONE]",
    "responses": "event: response.completed",
    "messages": "event: message_stop",
}
# How a call can end, as its client sees it. Those in capitals are faults of the proxy's.
ENDINGS = (
    *("not made", "whole", "error", "left", "lost the proxy"),
    *("HUNG", "ENDED WITHOUT A WORD", "CUT BUT PASSED AS WHOLE"),
)
_PATIENCE = 60
_MOST_PROBLEMS = 100  # Of each kind.
_PROGRESS_SECONDS = 15


@dataclass(frozen=True)
class Plan:
    """What to run. Each field is an option of the command."""

    calls: int = 10_000
    kills: int = 10
    seed: int = 1
    proxies: int = 2
    callers: int = 128
    seconds: int = 86_400  # After which no more calls are begun, and those made are judged.


class Load:
    """The callers, and the proxies that they call and kill."""

    def __init__(self, home: Path, plan: Plan) -> None:
        self.endings, self.kills = bytearray(plan.calls), 0
        self.proxy_seconds = 0.0  # Of CPU, without their starts.
        self._home, self._plan = home, plan
        self._token = byline(home, "tokens", "create", "faults").strip()
        self._ports = [free_port() for _ in range(plan.proxies)]
        self._up: dict[int, Server] = {}
        self._has_proxy, self._restarting = asyncio.Event(), asyncio.Lock()
        self._usual_seconds = 0.05  # Of a whole call, lately.

    async def run(self) -> float:
        """Returns the seconds that the calls took."""
        plan = self._plan
        try:
            await asyncio.gather(*map(self._start, self._ports))
            began, numbers = time.monotonic(), iter(range(plan.calls))
            among = range(min(plan.callers, plan.calls // 2), plan.calls)
            fatal = set(random.Random(plan.seed).sample(among, plan.kills))
            progress = asyncio.create_task(self._show_progress(began))
            deadline = began + plan.seconds
            await asyncio.gather(
                *(self._caller(n, numbers, fatal, deadline) for n in range(plan.callers))
            )
            progress.cancel()
            return time.monotonic() - began
        finally:
            for port in list(self._up):
                self._kill(port)

    async def _start(self, port: int) -> None:
        self._up[port] = await asyncio.to_thread(start_byline, self._home, port)
        self.proxy_seconds -= self._up[port].cpu_seconds()
        self._has_proxy.set()

    def _kill(self, port: int) -> None:
        proxy = self._up.pop(port)
        try:
            self.proxy_seconds += proxy.cpu_seconds()
        finally:
            proxy.kill()
        if proxy.process.returncode != -signal.SIGKILL:
            raise RuntimeError(f"A proxy ended by itself, with status {proxy.process.returncode}.")

    async def _kill_one(self) -> None:
        async with self._restarting:
            port = self._ports[self.kills % len(self._ports)]
            self.kills += 1
            self._kill(port)
            if not self._up:
                self._has_proxy.clear()
            await self._start(port)

    async def _caller(
        self, caller: int, numbers: Iterator[int], fatal: set[int], deadline: float
    ) -> None:
        clients = {port: Client(port, self._token) for port in self._ports}
        for number in numbers:
            if time.monotonic() > deadline:
                break
            if number in fatal:
                await self._kill_one()
            while not self._up:
                await self._has_proxy.wait()
            client = clients[sorted(self._up)[caller % len(self._up)]]
            self.endings[number] = ENDINGS.index(await self._call(client, number))
        for client in clients.values():
            client.close()

    async def _call(self, client: Client, number: int) -> str:
        chance, name = random.Random(hash((self._plan.seed, number))), f"call-{number}"
        dialect, stream = chance.choice(list(ENDS)), chance.random() < 0.7
        history = "input" if dialect == "responses" else "messages"
        body = {"model": chance.choice(["any", "one/model"]), "stream": stream}
        body[history] = [{"role": "user", "content": name}]
        # However loaded the proxy is, the impatient leave at every stage of a call.
        is_impatient, began = chance.random() < 0.1, time.monotonic()
        patience = chance.uniform(0, 1.2 * self._usual_seconds) if is_impatient else _PATIENCE
        try:
            async with asyncio.timeout(patience):
                status, text = await client.post(dialect, name, msgspec.json.encode(body).decode())
        except TimeoutError:
            return "left" if is_impatient else "HUNG"
        except GONE:
            return "lost the proxy"
        if status != 200 or (stream and ENDS[dialect] not in text):
            return "error" if '"error"' in text else "ENDED WITHOUT A WORD"
        self._usual_seconds += (time.monotonic() - began - self._usual_seconds) / 20
        return "whole" if all(word in text for word in WORDS) else "CUT BUT PASSED AS WHOLE"

    async def _show_progress(self, began: float) -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            made, seconds = len(self.endings) - self.endings.count(0), time.monotonic() - began
            _say(f"{seconds:.0f} s: {made:,} calls, {made / seconds:.0f}/s, {self.kills} kills")


async def run(home: Path, plan: Plan, database: str = "") -> tuple[dict[str, Any], list[str]]:
    """Returns the figures, and what went wrong."""
    upstream = Upstream(plan.calls, plan.seed)
    async with await asyncio.start_server(upstream.accept, "127.0.0.1", 0, backlog=1024) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        store = f'database = "{database}"' if database else ""
        (home / "config.toml").write_text(store + SETTINGS.format(url=url))
        load, cpu = Load(home, plan), time.thread_time()
        seconds = await load.run()
        await upstream.finish()
    made, cpu = plan.calls - load.endings.count(0), time.thread_time() - cpu
    start_byline(home, free_port()).kill()  # It closes what the last ones left open.
    _say(f"Judging {made:,} calls.")
    figures, problems = judge(home, upstream.seen, load.endings)
    spent = {"proxies": load.proxy_seconds, "harness": cpu}
    each = {who: round(1000 * it / max(made, 1), 2) for who, it in spent.items()}
    pace = {"seconds": round(seconds), "ms of CPU a call": each}
    return {"calls": made, "kills": load.kills} | pace | figures, problems


def judge(home: Path, seen: Sequence[int], endings: bytearray) -> tuple[dict[str, Any], list[str]]:
    """Takes a few bytes of memory for each call."""
    sent, answered = array("H", [0]) * len(seen), bytearray(len(seen))
    statuses: Counter[str] = Counter()
    with ThreadPoolExecutor() as pool:
        verified = pool.submit(byline, home, "verify")  # It raises if a chain is broken.
        for receipt in _rows(home, "receipts"):
            number, status = int(receipt["session"].removeprefix("call-")), receipt["status"]
            statuses[status] += 1
            sent[number] += status != "refused"
            answered[number] |= status == "ok"
    calls, whole = range(len(seen)), ENDINGS.index("whole")
    with Database(Home(home, home).store) as database:
        holds = database.query(lambda driver: driver.run("SELECT receipt FROM holds"))
    found = (
        (f"call-{n}: the upstream saw it without a receipt" for n in calls if seen[n] > sent[n]),
        (f"call-{n}: {ENDINGS[it]}" for n, it in enumerate(endings) if ENDINGS[it].isupper()),
        (
            f"call-{n} was answered, but its receipt does not say so"
            for n in calls
            if endings[n] == whole and not answered[n]
        ),
        (f"{receipt} still holds money" for (receipt,) in holds),
    )
    problems = [problem for kind in found for problem in islice(kind, _MOST_PROBLEMS)]
    if statuses["open"]:
        problems.append(f"{statuses['open']} receipts are still open")
    if (counted := sum(row["calls"] for row in _rows(home, "usage"))) != sum(sent):
        problems.append(f"usage counts {counted} calls of {sum(sent)}")
    figures = {
        "the upstream saw": sum(seen),
        "clients saw": {ENDINGS[it]: count for it, count in Counter(endings).items()},
        "receipts": dict(statuses),
        "verify": verified.result().strip(),
    }
    return figures, problems


def _rows(home: Path, command: str) -> Iterator[dict[str, Any]]:
    arguments = [*BYLINE, command, "--json"]
    with subprocess.Popen(arguments, env=environment(home), stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield from map(msgspec.json.decode, process.stdout)
    if process.returncode:
        raise RuntimeError(f"byline {command} failed.")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for field in fields(Plan):
        parser.add_argument(f"--{field.name}", type=int, default=field.default)
    parser.add_argument("--postgres", action="store_true", help="Start one, in place of SQLite.")
    options = vars(parser.parse_args())
    with ExitStack() as stack:
        home, server = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        database = ""
        if options.pop("postgres"):
            from tests.servers import Postgres

            cache = Path(os.environ.get("BYLINE_TEST_CACHE", ".tools/test-cache")).resolve()
            database = stack.enter_context(Postgres(cache, server, durable=True)).new_database()
        figures, problems = uvloop.run(run(home, Plan(**options), database))
    print(json.dumps(figures, indent=2), *problems or ["No problems."], sep="\n")
    raise SystemExit(bool(problems))


if __name__ == "__main__":
    main()
