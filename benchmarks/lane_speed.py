"""Times lanes' verdicts, with 100,000 receipts of which every tenth has token counts.

.venv/bin/python -m benchmarks.lane_speed
"""

import random
import tempfile
import time
from pathlib import Path

import msgspec

from byline.core.config import Home, Settings
from byline.core.conversation import Receipt, timestamp
from byline.llm.fingerprints.counts import Count, Measurement
from byline.llm.fingerprints.tokenizers import catalog
from byline.server.reports.served import served, served_in
from byline.store import Database
from byline.store.ledger.lane_verdicts import attributed_to
from tests.support import writing

RECEIPTS = 100_000
MODELS = [f"shop/{it}" for it in ("gpt-4o", "gpt-4.1", "gpt-5.5", "house-blend")]


def numbers(made: random.Random) -> str:
    length = made.randrange(20, 400)
    counted = {name: int(length * made.uniform(0.9, 1.3)) for name in catalog().tokenizers}
    counts = (Count("text", counted["o200k"] + 1, counted),)
    return msgspec.json.encode(Measurement(counts)).decode()


def fill(database: Database, home: Home) -> None:
    made = random.Random(0)
    with database.liveness(home.run) as liveness, writing(database, liveness) as (_, batch):
        for n in range(RECEIPTS):
            model = MODELS[n // 20 % len(MODELS)]
            names = {"requested": model, "lane": "shop", "model": model, "reason": "it was named"}
            facts = {"session": f"s{n // 20}", "status": "ok", "verdict": "inconclusive"}
            batch.open(receipt := Receipt(id=f"r-{n}", time=timestamp(), **names, **facts))
            batch.close(receipt)
            if n % 10 == 0:
                row = receipt.id, model, receipt.time, numbers(made)
                batch.driver.run("INSERT INTO measurements VALUES (?, ?, ?, ?)", *row)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home, settings = Home(Path(scratch), Path(scratch)), Settings()
        with Database(home.store) as database:
            fill(database, home)
            for name, work in {
                "one model": lambda: served(database, home, settings, MODELS[:1]),
                "all four models": lambda: served(database, home, settings),
                "one conversation": lambda: served_in(database, home, settings, "s7"),
                "for seen --by": lambda: database.query(
                    attributed_to, settings, "openai", {*MODELS}
                ),
            }.items():
                times = []
                for _ in range(2):
                    began = time.process_time()
                    assert work()
                    times.append(1000 * (time.process_time() - began))
                print(f"{times[1]:5.0f} ms of CPU, and {times[0]:5.0f} the first time: {name}")


if __name__ == "__main__":
    main()
