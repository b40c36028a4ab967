"""How fast retention removes receipts from PostgreSQL, and how long it holds up the event loop.

.venv/bin/python -m benchmarks.retention_speed [--receipts N]
"""

import argparse
import asyncio
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import quantiles

from benchmarks.agent_speed import CACHE
from byline.core.config import Home
from byline.store import Database
from byline.store.ledger import retention
from tests.interfaces.web.scene import fill_ledger
from tests.servers import Postgres

_TICK_SECONDS = 0.002


def remove_all(database: Database) -> None:
    while retention.prune(database, 1, datetime.now(UTC) + timedelta(days=2)):
        pass


async def lateness_while_removing(database: Database) -> list[float]:
    removing, late = asyncio.create_task(asyncio.to_thread(remove_all, database)), []
    while not removing.done():
        began = time.perf_counter()
        await asyncio.sleep(_TICK_SECONDS)
        late.append(1000 * (time.perf_counter() - began - _TICK_SECONDS))
    await removing
    return late


def measure(folder: Path, server: Postgres, receipts: int) -> None:
    home = Home(folder, folder)
    home.config.write_text(f'database = "{server.new_database()}"')
    fill_ledger(home, ["openai/gpt-4o"], receipts)
    with Database(home.store) as database:
        with database.write() as connection:
            connection.exec_driver_sql("ANALYZE")  # As autovacuum would have by then.
        before = time.monotonic(), time.process_time(), server.cpu_seconds()
        late = quantiles(asyncio.run(lateness_while_removing(database)), n=100)
        after = time.monotonic(), time.process_time(), server.cpu_seconds()
    wall, own, theirs = ((now - then) / receipts for now, then in zip(after, before, strict=True))
    print(f"One proxy removes {1 / wall:,.0f} receipts a second.")
    print(f"Each takes {own * 1e6:.0f} µs of its CPU, and {theirs * 1e6:.0f} of the database's.")
    print(f"Its loop is late by {late[49]:.1f} ms, and {late[98]:.1f} at the 99th percentile.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--receipts", type=int, default=100_000)
    receipts = parser.parse_args().receipts
    with tempfile.TemporaryDirectory() as name, Postgres(CACHE, Path(name), durable=True) as server:
        measure(Path(name), server, receipts)


if __name__ == "__main__":
    main()
