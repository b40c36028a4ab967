"""Times search and `recall` over 2,000 conversations, each of 4 to 76 messages.

.venv/bin/python -m benchmarks.search_speed [--conversations N] [--postgres]
"""

import argparse
import gc
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median

from benchmarks.agent_speed import CACHE
from byline.agent.context.memory import Memory
from byline.agent.entries import AssistantMessage, ToolFinished, UserMessage, encode
from byline.agent.search.indexing import FEWEST_ENTRIES, index_batch
from byline.agent.tools.recall import recall
from byline.core.config import Home
from byline.core.conversation import Message, Text, ToolResult
from byline.sandbox.boundary import Boundary
from byline.sandbox.privacy import PrivacyGuard
from byline.server.sessions.search import search
from byline.store import Database
from byline.store.sessions.records import add_session, title_of
from byline.store.sessions.transcripts import Row, add_entries
from tests.servers import Postgres

ROUNDS = 5
_LETTERS = "eeeeetttaaaooiiinnsssrrhhlldcumfpgwybvk"


class Talk:
    """Made-up conversations, whose words are as unevenly frequent as a language's."""

    def __init__(self) -> None:
        self.dice = dice = random.Random(0)
        made_up = ("".join(dice.choices(_LETTERS, k=dice.randint(4, 10))) for _ in range(50_000))
        self.words = ["the", "file", "test", "change", "北京大学", *made_up]
        self._weights = [*accumulate(1 / rank for rank in range(1, len(self.words) + 1))]

    def text(self, mean: int) -> str:
        length = 1 + int(self.dice.expovariate(1 / mean))
        return " ".join(self.dice.choices(self.words, cum_weights=self._weights, k=length))

    def add(self, database: Database, session: str, turns: int) -> None:
        """Each turn has a question of about 25 words, a tool's result, and an answer of 150."""
        entries = []
        for _ in range(turns):
            entries += [
                UserMessage(Message("user", (Text(self.text(25)),))),
                ToolFinished(ToolResult("call", "A line of a file.\n" * 100)),
                AssistantMessage(
                    Message("assistant", (Text(self.text(150)),)), "end", "r-0", 0, 1, None
                ),
            ]
        with database.write() as connection:
            add_session(connection, session, "/work", title_of(self.text(25)))
            add_entries(connection, session, 0, [Row(encode(it)) for it in entries])

    def queries(self) -> dict[str, str]:
        return {
            "no match": "zzyzx",
            "a rare word": self.words[20_000],
            "a common word": "file",
            "the commonest word": "the",
            "two letters": "te",
            "Chinese": "北京大学",
            "eight words": " ".join(self.words[2**n] for n in range(8)),
        }


def timed(work: Callable[[], object], rounds: int = ROUNDS) -> str:
    times = []
    for _ in range(rounds):
        began, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - began, time.process_time() - cpu))
    wall, cpu = (1000 * median(it) for it in zip(*times, strict=True))
    return f"{wall:5.0f} ms ({cpu:4.0f} of CPU)"


def measure(database: Database, home: Home, conversations: int) -> None:
    talk = Talk()
    for number in range(conversations):
        talk.add(database, f"{number:012x}", talk.dice.randint(2, 38))
    began, batches = time.perf_counter(), 0
    while index_batch(database):
        batches += 1
    print(f"Indexed in {time.perf_counter() - began:.1f} s, in {batches} batches")
    # The most that is ever left to be scanned.
    talk.add(database, "a" * 12, FEWEST_ENTRIES)
    while index_batch(database):
        pass
    talk.add(database, "b" * 12, (FEWEST_ENTRIES - 1) // 3)
    memory = Memory(home.memory, private=False)
    guard = PrivacyGuard(home, database, Boundary(home.memory), (), False, print)
    for name, query in talk.queries().items():
        searched = timed(partial(search, database, query))
        recalled = timed(partial(recall, query, database, memory, guard, "b" * 12))
        print(f"search {searched}, recall {recalled}: {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=2000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    gc.set_threshold(20_000)  # As `byline` does.
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home = Home(scratch, scratch)
        place: Path | str = home.database
        if options.postgres:
            place = stack.enter_context(Postgres(CACHE, scratch)).new_database()
        measure(stack.enter_context(Database(place)), home, options.conversations)


if __name__ == "__main__":
    main()
