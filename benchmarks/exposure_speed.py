"""Times `byline seen` over many receipts, and what tracing and the last check add to a step.

.venv/bin/python -m benchmarks.exposure_speed
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.proxy_rig import BYLINE, environment
from byline.agent.entries import AssistantMessage, Sources, SystemPrompt, ToolFinished
from byline.agent.exposure import programs
from byline.agent.exposure.private_files import PrivateFiles
from byline.agent.session import rows
from byline.core.config import Home
from byline.core.conversation import Message, Receipt, ToolCall, ToolResult, timestamp
from byline.proxy.private_check import PrivateCheck
from byline.sandbox.boundary import Boundary
from byline.sandbox.privacy import marking
from byline.sandbox.tracing import Watcher
from byline.store import Database
from byline.store.db.reader import Reader
from byline.store.sessions.records import add_session
from byline.store.sessions.transcripts import add_entries
from tests.support import writing

CALLS_IN_A_SESSION, FILES, FOLDERS, STEPS = 50, 1000, 5000, 60
MODEL = {"requested": "openai/gpt-5.5", "lane": "openai", "model": "openai/gpt-5.5", "reason": ""}
dice = random.Random(0)
WORDS = ["".join(dice.choices("abcdefghiklmnoprstuvw", k=dice.randint(2, 9))) for _ in range(5000)]


def prose(lines: int) -> str:
    return "".join(f"{' '.join(dice.choices(WORDS, k=10))}\n" for _ in range(lines))


def fill(home: Home, workspace: Path, receipts: int) -> None:
    """Each call reads one of the files, and every prompt has AGENTS.md."""
    texts = {workspace / f"{number}.txt": prose(10) for number in range(FILES)}
    files, rules = list(texts), workspace / "AGENTS.md"
    for path, text in (texts | {rules: prose(10)}).items():
        path.write_text(text)
    prompt = SystemPrompt(rules.read_text(), (), sources=Sources((str(rules),)))
    asks = Message("assistant", (ToolCall("1", "read", "{}"),))
    with Database(home.store) as database, database.liveness(home.run) as liveness:
        sessions = [f"{number:012x}" for number in range(receipts // CALLS_IN_A_SESSION)]
        with writing(database, liveness) as (_, batch):
            for session in sessions:
                for call in range(CALLS_IN_A_SESSION):
                    where = {"session": session, "position": 1 + 2 * call, "status": "ok"}
                    made = Receipt(id=f"r-{session}{call}", time=timestamp(), **where, **MODEL)
                    batch.open(made)
                    batch.close(made)
        with database.write() as connection:
            for session in sessions:
                entries = [prompt]
                for call, path in enumerate(dice.choices(files, k=CALLS_IN_A_SESSION)):
                    result = ToolResult("1", texts[path])
                    entries.append(AssistantMessage(asks, "end", f"r-{session}{call}", 0, 0, None))
                    entries.append(ToolFinished(result, sources=Sources((str(path),))))
                add_session(connection, session, str(workspace), "Read")
                add_entries(connection, session, 0, rows(entries))


def timed(home: Home, *arguments: object) -> tuple[float, int]:
    """Seconds and megabytes. A process in between keeps this process's memory out of it."""
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL,"
    script += " check=True); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command, began = (
        [BYLINE[0], "-S", "-c", script, *BYLINE, "seen", *arguments],
        time.perf_counter(),
    )
    done = subprocess.run(command, env=environment(home.root), check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - began, int(done.stdout) // 1024


def seen(home: Home, workspace: Path, receipts: int) -> None:
    fill(home, workspace, receipts)
    (workspace / "untouched.txt").write_text(prose(10))
    print(
        "Indexing {:,} receipts, once: {:.0f} s, {} MB".format(
            receipts, *timed(home, workspace / "1.txt")
        )
    )
    for label, name in (
        ("A file that nobody opened", "untouched.txt"),
        ("A file that one conversation in 20 read", "1.txt"),
        ("A file that every call held", "AGENTS.md"),
    ):
        runs = [timed(home, workspace / name) for _ in range(5)]
        print(f"{label}: {median(it for it, _ in runs):.2f} s, {max(it for _, it in runs)} MB")
    print("All that the lane was shown: {:.1f} s, {} MB".format(*timed(home, "--by", "openai")))


async def step(home: Home, workspace: Path) -> None:
    """A command that prints a file of 3 KB, in a long conversation, with 1 MB of private text."""
    for number in range(FOLDERS):
        (workspace / f"{number // 100}/{number}").mkdir(parents=True)
    (private := workspace / "private").mkdir()
    for number in range(20):
        (private / f"{number}.txt").write_text(prose(800))
    boundary, watcher = Boundary(workspace), Watcher.acquire(workspace, lambda _: False)
    began = time.perf_counter()
    watcher.end(await watcher.begin())
    print(f"Watching {FOLDERS:,} folders, once: {time.perf_counter() - began:.2f} s")
    with Database(home.store) as database, Reader(database) as reader:
        marking.mark(database, [private], "user")
        (files := PrivateFiles(database)).refresh(())
        check, history, tracing, checking = PrivateCheck(), [prose(48) for _ in range(40)], [], []
        for _ in range(STEPS):
            (path := workspace / "file.txt").write_text(text := prose(48))
            history = [*history[1:], text]
            body = json.dumps([{"text": it} for it in history]).encode()
            began = time.perf_counter()
            trace = await watcher.begin()
            os.close(os.open(path, os.O_RDONLY))
            watcher.end(trace)
            assert (
                await asyncio.to_thread(programs.sources_of, text, trace, boundary, (), "")
            ).files
            tracing.append(time.perf_counter() - began)
            began = time.perf_counter()
            files.refresh(())
            await check.check(body, "openai", reader)
            checking.append(time.perf_counter() - began)
    watcher.release()
    print(f"Tracing, in a step: {1000 * median(tracing):.1f} ms")
    print(f"The last check, in a step of {len(body) // 1000} KB: {1000 * median(checking):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--receipts", type=int, default=200_000)
    receipts = parser.parse_args().receipts
    for run in (lambda *it: asyncio.run(step(*it)), lambda *it: seen(*it, receipts)):
        with tempfile.TemporaryDirectory() as scratch:
            root, workspace = (Path(scratch).resolve() / name for name in ("home", "work"))
            root.mkdir(mode=0o700)
            workspace.mkdir()
            run(Home(root, root / "cache"), workspace)


if __name__ == "__main__":
    main()
