"""What a call costs on SQLite, and on PostgreSQL with one replica and two.

See docs/performance.md. `--rounds 1` gives a quick look.
"""

import argparse
import asyncio
import os
import secrets
import statistics
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import psycopg
import uvloop

from benchmarks.proxy_loads import LOADS, SMALL, Load
from benchmarks.proxy_rig import Server, byline, free_port, running, start_byline
from benchmarks.proxy_speed import SETTINGS, cpu_per_call, peer
from byline.core.config.settings import Budget
from byline.core.conversation import Receipt, timestamp
from byline.store import Database
from byline.store.db.pipeline import PipelinedDriver
from byline.store.ledger import budgets
from byline.store.ledger.postgres_writer import Job, PostgresLedger
from byline.store.ledger.writer import LedgerBatch
from tests.servers import Postgres
from tests.support import ROOT

LONG = next(it for it in LOADS if it.name.startswith("200 KB"))
ALONE = replace(SMALL, name="Small", calls=100, at_once=1)
CROWD = replace(ALONE, calls=384, at_once=32)
ONE, TWO, SHARING = "PostgreSQL", "PostgreSQL, two replicas", "The same, sharing a budget"
RUNS = (
    (ALONE, ("SQLite", ONE)),
    (CROWD, ("SQLite", ONE, TWO, SHARING)),
    (replace(LONG, calls=48), ("SQLite", ONE)),
)
BUDGET = "\n[budgets.limited]\nday = 1_000_000\n"
# Only a transaction that writes is given a number.
WRITTEN = """
SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint,
pg_snapshot_xmax(pg_current_snapshot())::text::bigint"""

Replica = tuple[Server, str]  # With the token to call it by.


def written(server: Postgres) -> tuple[int, int]:
    """Bytes of write-ahead log, and commits, so far."""
    with psycopg.connect(server.url()) as connection:
        ((wal, commits),) = connection.execute(WRITTEN)
    return wal, commits


async def one_round(server: Postgres, replicas: list[Replica], load: Load) -> tuple[float, ...]:
    share = replace(load, calls=load.calls // len(replicas), at_once=load.at_once // len(replicas))
    calls = load.calls + len(replicas)  # Each replica is first sent one alone.
    before, cpu_before, began = written(server), server.cpu_seconds(), time.monotonic()
    own = await asyncio.gather(*(cpu_per_call(*replica, share, True) for replica in replicas))
    seconds, cpu = time.monotonic() - began, server.cpu_seconds() - cpu_before
    wal, commits = (now - then for now, then in zip(written(server), before, strict=True))
    return statistics.mean(own), cpu * 1000 / calls, wal / calls, commits / calls, calls / seconds


async def measure_calls(folder: Path, server: Postgres, rounds: int, stack: ExitStack) -> None:
    upstream = stack.enter_context(running(peer(folder, "upstream"))).url

    def start(name: str, setting: str) -> Server:
        (home := folder / name).mkdir()
        (home / "config.toml").write_text(setting + SETTINGS.format(url=upstream) + BUDGET)
        return stack.enter_context(running(start_byline(home, free_port())))

    def token(home: str, name: str) -> str:
        return byline(folder / home, "tokens", "create", name).strip()

    pair = [start(name, f'database = "{server.url()}"') for name in ("first", "second")]
    free, limited = token("first", "free"), token("first", "limited")
    stores = {
        "SQLite": [(start("file", ""), token("file", "free"))],
        ONE: [(pair[0], free)],
        TWO: [(it, free) for it in pair],
        SHARING: [(it, limited) for it in pair],
    }
    for replicas in stores.values():  # Prices are loaded, and statements prepared.
        await one_round(server, replicas, replace(CROWD, calls=32))
    print(
        "| Load | At once | Store | Proxy's CPU, ms | Database's CPU, ms | WAL, bytes | Commits "
        "| Calls a second |"
    )
    for load, names in RUNS:
        figures: dict[str, list[tuple[float, ...]]] = {name: [] for name in names}
        for _ in range(rounds):  # They take turns, so that the machine's speed touches all.
            for name in names:
                figures[name].append(await one_round(server, stores[name], load))
        for name, each in figures.items():
            own, cpu, wal, commits, rate = map(statistics.median, zip(*each, strict=True))
            theirs = "| |" if name == "SQLite" else f"{cpu:.2f} | {wal:,.0f} | {commits:.2f}"
            print(f"| {load.name} | {load.at_once} | {name} | {own:.1f} | {theirs} | {rate:.0f} |")
    with psycopg.connect(server.url()) as connection:
        ((size,),) = connection.execute(
            "SELECT pg_total_relation_size('ledger') * 2 / count(*) FROM ledger"
        )
    print(f"A receipt takes {size:,} bytes, with its indexes.")


def measure_shared_budget(folder: Path, server: Postgres, rounds: int) -> None:
    """How long a budget's lock is held for each call, which no number of replicas shortens."""
    reservation = budgets.Reservation([(None, Budget(day=1e6))], most=0.01, is_new=True)

    def admit(receipt: Receipt, batch: LedgerBatch) -> None:
        batch.open(receipt)
        if refusal := budgets.admit(batch.driver, receipt, reservation):
            raise RuntimeError(refusal.message)

    def drafted() -> Receipt:
        known = {"requested": "m", "lane": "l", "model": "l/m", "reason": "", "status": "ok"}
        return Receipt(id=f"r-{secrets.token_hex(8)}", time=timestamp(), **known)

    print(
        "| Calls in a commit | Budget's lock held for each, ms | CPU of both ends, ms | Ceiling |"
    )
    with (
        Database(server.url()) as database,
        database.liveness(folder) as liveness,
        PipelinedDriver(database) as driver,
    ):
        ledger, locks = PostgresLedger(driver, liveness), budgets.locks(reservation)
        for size, commits in ((1, 100 * rounds), (32, 10 * rounds)):
            batches = [[drafted() for _ in range(size)] for _ in range(commits)]
            before, began = server.cpu_seconds() + time.process_time(), time.monotonic()
            for receipts in batches:
                ledger.transact([Job(partial(admit, it), locks) for it in receipts])
            held = (time.monotonic() - began) * 1000 / (size * commits)
            cpu = (time.process_time() + server.cpu_seconds() - before) * 1000 / (size * commits)
            print(f"| {size} | {held:.2f} | {cpu:.2f} | {1000 / held:,.0f} calls a second |")
            for receipts in batches:
                ledger.transact([Job(partial(LedgerBatch.close, receipt=it)) for it in receipts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    cache = Path(os.environ.get("BYLINE_TEST_CACHE") or ROOT / ".tools/test-cache")
    with tempfile.TemporaryDirectory() as name, Postgres(cache, Path(name), durable=True) as server:
        with ExitStack() as stack:
            uvloop.run(measure_calls(Path(name), server, rounds, stack))
        measure_shared_budget(Path(name), server, rounds)


if __name__ == "__main__":
    main()
