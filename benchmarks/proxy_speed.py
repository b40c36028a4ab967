"""Byline, a bare relay and LiteLLM's proxy against one upstream. See docs/performance.md."""

import argparse
import asyncio
import json
import resource
import sqlite3
import statistics
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import aiohttp
import uvloop

from benchmarks.proxy_loads import LOADS, SMALL, Load, asking
from benchmarks.proxy_rig import (
    KEY,
    PATHS,
    Server,
    byline,
    environment,
    free_port,
    running,
    start_byline,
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


async def cpu_per_call(server: Server, token: str, load: Load, translates: bool) -> float:
    """In milliseconds."""
    dialect, asked = (
        ("messages", load.messages) if translates and load.messages else ("chat", load.chat)
    )
    body = json.dumps(asked).encode()
    headers = {
        "authorization": f"Bearer {token}",
        "content-type": "application/json",
        **load.headers,
    }

    async def caller(http: aiohttp.ClientSession, calls: int) -> None:
        for _ in range(calls):
            async with http.post(server.url + PATHS[dialect], data=body, headers=headers) as reply:
                text = await reply.text()
            if reply.status != 200 or ("word198" if asked["stream"] else "Hello.") not in text:
                raise RuntimeError(f"{load.name}: HTTP {reply.status}: {text[:300]}")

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


async def measure(folder: Path, stack: ExitStack, options: argparse.Namespace) -> None:
    upstream = stack.enter_context(running(peer(folder, "upstream"))).url
    relay = stack.enter_context(running(peer(folder, "relay", upstream)))
    ours, token = new_byline(folder / "byline", upstream)
    stack.enter_context(running(ours))
    print(f"Byline: ready in {ours.ready_seconds:.2f} s, {ours.megabytes():.0f} MB when idle")
    theirs = options.litellm and stack.enter_context(
        running(new_litellm(options.litellm, folder, upstream))
    )
    if theirs:
        print(
            f"LiteLLM: ready in {theirs.ready_seconds:.1f} s, {theirs.megabytes():.0f} MB when idle"
        )

    print(
        "\n| CPU per call, in ms | Relay | LiteLLM | Byline | Ratio | Target "
        "|\n|---|---|---|---|---|---|"
    )
    for load in LOADS:
        # The two take turns, so that a change in the machine's speed touches both.
        rounds = [
            (
                await cpu_per_call(relay, "", load, False),
                await cpu_per_call(ours, token, load, True),
            )
            for _ in range(options.rounds)
        ]
        bare, own = (statistics.median(times) for times in zip(*rounds, strict=True))
        fewer = replace(load, calls=load.calls // 15)
        other = f"{await cpu_per_call(theirs, KEY, fewer, True):.0f}" if theirs else "-"
        target = str(load.target or "-")
        if load.target and own / bare > load.target:
            target += ", missed"
        print(
            f"| {load.name} | {bare:.2f} | {other} | {own:.2f} | {own / bare:.1f} | {target} |",
            flush=True,
        )
    if options.cpu_only:
        return

    await asyncio.sleep(15)
    print(f"\nIdle after those calls: {ours.megabytes():.0f} MB")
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
            await cpu_per_call(ours, token, SMALL, True),
            await cpu_per_call(full, full_token, SMALL, True),
        )
        for _ in range(options.rounds)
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
    parser.add_argument("--cpu-only", action="store_true")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        uvloop.run(measure(Path(folder), stack, options))


if __name__ == "__main__":
    main()
