"""Byline, a bare relay and other gateways against one upstream. See docs/performance.md."""

import argparse
import asyncio
import itertools
import json
import resource
import sqlite3
import statistics
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import aiohttp
import msgspec
import uvloop

from benchmarks import proxy_tensorzero
from benchmarks.proxy_loads import BY_NAME, NUMBER, SMALL, Load, asking
from benchmarks.proxy_rig import (
    KEY,
    PATHS,
    STREAMED,
    Server,
    byline,
    environment,
    free_port,
    running,
    start_byline,
    summary,
)

SETTINGS = """
[lanes.first]
kind = "openrouter"
base_url = "{url}/v1"
key_env = "LANE_KEY"

[routes.bench]
models = ["first/openai/gpt-4o", "first/openai/gpt-4o-mini"]
"""
OLD_RECEIPTS = """
PRAGMA cache_size = -1000000;
INSERT INTO writers (id, process, length, head, retired) VALUES (1, 'old', 2000000, '', TRUE);
CREATE TEMP TABLE ids AS
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000)
SELECT i, 'r-' || lower(hex(randomblob(8))) AS id FROM n;
INSERT INTO ledger
    (writer, seq, receipt, entry, time, session, requested, lane, model, reason, hash)
SELECT 1, 2 * i - later, id, iif(later, 'opened', 'closed'), datetime(1.7e9 + i, 'unixepoch'),
    i / 50, 'bench', 'first', 'first/openai/gpt-4o', 'it comes first', lower(hex(randomblob(32)))
FROM ids, (SELECT 1 AS later UNION SELECT 0);
"""

SERVERS = ("relay", "tensorzero", "byline")
_numbers = itertools.count(1)


class Gateway(NamedTuple):
    """A server, and how it is to be called."""

    server: Server
    token: str = ""
    translates: bool = False
    model: str = "bench"


def text_of(reply: bytes, dialect: str, streamed: bool) -> str:
    """A stream that lacks its last event has no text."""
    if not streamed:
        body = msgspec.json.decode(reply)
        if dialect == "chat":
            return body["choices"][0]["message"]["content"]
        return body["content"][0]["text"]
    *data, last = [line[5:] for line in reply.splitlines() if line.startswith(b"data:")]
    if (b"[DONE]" if dialect == "chat" else b"message_stop") not in last:
        return ""
    events = map(msgspec.json.decode, data)
    if dialect == "chat":
        return "".join(c["delta"].get("content") or "" for it in events for c in it["choices"])
    return "".join(event.get("delta", {}).get("text", "") for event in events)


async def cpu_per_call(
    server: Server, token: str, load: Load, translates: bool, model: str = "bench"
) -> float:
    """In milliseconds. Every reply is checked."""
    dialect = "messages" if translates and load.messages else "chat"
    streamed = bool(load.chat["stream"])
    steps = [
        (
            json.dumps((chat if dialect == "chat" else messages) | {"model": model}).encode(),
            "".join(STREAMED) if streamed else summary(json.dumps(chat).encode()),
        )
        for chat, messages in ((load.chat, load.messages), *load.later)
    ]
    headers = {
        "authorization": f"Bearer {token}",
        "content-type": "application/json",
        **load.headers,
    }

    async def caller(http: aiohttp.ClientSession, calls: int) -> None:
        for call in range(calls):
            if call % len(steps) == 0:
                number = f"{NUMBER[:-7]}{next(_numbers):07}"
            template, expected = steps[call % len(steps)]
            body = template.replace(NUMBER.encode(), number.encode())
            async with http.post(server.url + PATHS[dialect], data=body, headers=headers) as reply:
                data = await reply.read()
            said = reply.status == 200 and text_of(data, dialect, streamed)
            if said != expected.replace(NUMBER, number):
                raise RuntimeError(f"{load.name}: HTTP {reply.status}: {data[:600]!r}")

    async with aiohttp.ClientSession() as http:
        await caller(http, 1)
        each, before = max(load.calls // load.at_once, 1), server.cpu_seconds()
        await asyncio.gather(*(caller(http, each) for _ in range(load.at_once)))
        return (server.cpu_seconds() - before) * 1000 / (each * load.at_once)


async def megabytes_with_open_streams(server: Server, token: str, streams: int) -> float:
    options = {"json": asking("answer:slow", stream=True), "headers": {"x-api-key": token}}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        replies = await asyncio.gather(
            *(http.post(server.url + PATHS["messages"], **options) for _ in range(streams))
        )
        assert all(reply.status == 200 for reply in replies)
        await asyncio.sleep(6)
        megabytes = server.megabytes()
        for reply in replies:
            reply.close()
        return megabytes


def new_byline(folder: Path, upstream: str, script: str = "") -> tuple[Server, str]:
    folder.mkdir()
    (folder / "config.toml").write_text(SETTINGS.format(url=upstream))
    token = byline(folder, "tokens", "create", "bench").strip()
    with closing(sqlite3.connect(folder / "byline.db")) as connection:
        connection.executescript(script)
    return start_byline(folder, free_port()), token


def peer(folder: Path, role: str, *more: str) -> Server:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.proxy_peers", role, str(port), *more]
    return Server(command, environment(folder), port, "/healthz", folder / "log")


def new_litellm(program: str, folder: Path, upstream: str) -> Server:
    model = {"model": "openrouter/openai/gpt-4o", "api_base": f"{upstream}/v1", "api_key": KEY}
    settings = {"model_list": [{"model_name": "bench", "litellm_params": model}]}
    (folder / "litellm.yaml").write_text(json.dumps(settings))
    port = free_port()
    command = [
        program,
        "--config",
        str(folder / "litellm.yaml"),
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    offline = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    }
    env = environment(folder) | offline | {"LITELLM_MASTER_KEY": KEY, "LITELLM_TELEMETRY": "False"}
    return Server(command, env, port, "/health/liveliness", folder / "log")


def start(name: str, folder: Path, upstream: str, litellm: str) -> Gateway:
    if name == "relay":
        return Gateway(peer(folder, "relay", upstream))
    if name == "tensorzero":
        server = proxy_tensorzero.TensorZero(folder / name, upstream)
        return Gateway(server, model=proxy_tensorzero.MODEL)
    if name == "litellm":
        return Gateway(new_litellm(litellm, folder, upstream), KEY, translates=True)
    return Gateway(*new_byline(folder / name, upstream), translates=True)


async def row(gateways: dict[str, Gateway], load: Load, rounds: int) -> list[str]:
    times: dict[str, list[float]] = {name: [] for name in gateways}
    for turn in range(rounds):  # They take turns, so that a change in the machine touches all.
        for name, (server, token, translates, model) in gateways.items():
            if name != "litellm":
                times[name].append(await cpu_per_call(server, token, load, translates, model))
            elif turn == 0:  # It is too slow for more.
                fewer = replace(load, calls=load.calls // 15)
                times[name].append(await cpu_per_call(server, token, fewer, translates, model))
    medians = {name: statistics.median(each) for name, each in times.items()}
    bare, target = medians.pop("relay"), str(load.target or "-")
    if not bare:
        sys.exit(f"{load.name}: too few calls to measure. Raise --scale.")
    if load.target and medians.get("byline", 0) / bare > load.target:
        target += ", missed"
    others = [f"{each:.2f} ({each / bare:.2f}x)" for each in medians.values()]
    return [load.name, f"{bare:.2f}", *others, target]


def print_memory(when: str, gateways: dict[str, Gateway]) -> None:
    sizes = []
    for name, gateway in gateways.items():
        own = gateway.server.own_megabytes()
        children = round(gateway.server.megabytes() - own)
        sizes.append(f"{name} {own:.0f} MB" + (f" (+{children} in children)" if children else ""))
    print(f"Memory {when}: {', '.join(sizes)}", flush=True)


async def measure(folder: Path, stack: ExitStack, options: argparse.Namespace) -> None:
    upstream = stack.enter_context(running(peer(folder, "upstream"))).url
    gateways: dict[str, Gateway] = {}
    names = ["relay", *options.servers, *(["litellm"] if options.litellm else [])]
    for name in dict.fromkeys(names):
        gateways[name] = start(name, folder, upstream, options.litellm)
        ready = stack.enter_context(running(gateways[name].server)).ready_seconds
        print(f"{name}: ready in {ready:.2f} s")
    print_memory("at the start", gateways)

    print(f"\n| CPU per call, in ms (x the relay) | {' | '.join(gateways)} | Byline's target |")
    print("|---" * (len(gateways) + 2) + "|")
    for load in map(BY_NAME.__getitem__, options.loads):
        scaled = replace(load, calls=round(load.calls * options.scale))
        print(f"| {' | '.join(await row(gateways, scaled, options.rounds))} |", flush=True)
    print()
    print_memory("straight after those calls", gateways)
    if not options.cpu_only:
        await asyncio.sleep(15)
        print_memory("15 s later", gateways)
    if options.large and "byline" in gateways:
        await measure_large(folder, stack, upstream, gateways["byline"], options.rounds)


async def measure_large(
    folder: Path, stack: ExitStack, upstream: str, used: Gateway, turns: int
) -> None:
    fresh, fresh_token = new_byline(folder / "fresh", upstream)
    stack.enter_context(running(fresh))
    print(
        "With 1,000 open streams: "
        f"{await megabytes_with_open_streams(fresh, fresh_token, 1000):.0f} MB"
    )
    full, full_token = new_byline(folder / "full", upstream, OLD_RECEIPTS)
    stack.enter_context(running(full))
    rounds = [
        (
            await cpu_per_call(used.server, used.token, SMALL, True),
            await cpu_per_call(full, full_token, SMALL, True),
        )
        for _ in range(turns)
    ]
    few, many = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"With a million receipts: {many:.2f} ms, against {few:.2f}; ready in "
        f"{full.ready_seconds:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", metavar="PROGRAM", help="a `litellm`, installed apart")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--loads", nargs="+", choices=BY_NAME, default=list(BY_NAME))
    parser.add_argument(
        "--servers", nargs="+", choices=SERVERS, default=SERVERS, help="the relay always runs"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of calls")
    parser.add_argument("--cpu-only", action="store_true", help="skip the wait for idle memory")
    parser.add_argument(
        "--large", action="store_true", help="also 1,000 open streams, and a million receipts"
    )
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        uvloop.run(measure(Path(folder), stack, options))


if __name__ == "__main__":
    main()
