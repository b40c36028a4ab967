"""Exports of 10,000 and of 100,000 turns, each by the real command.

.venv/bin/python -m benchmarks.export_speed
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from byline.agent import prompt
from byline.agent.entries import AssistantMessage, Sources, ToolFinished, ToolStarted, UserMessage
from byline.agent.session import rows
from byline.agent.tools import registry
from byline.core.config import Home, load_settings
from byline.core.conversation import (
    Message,
    Native,
    Reasoning,
    Receipt,
    Text,
    ToolCall,
    ToolResult,
    timestamp,
)
from byline.core.system.liveness import FileLiveness
from byline.llm.providers.wire import dumps
from byline.llm.training_policy.consent import EVERYONE, for_client
from byline.store import Database
from byline.store.ledger import policies
from byline.store.sessions.records import add_session
from byline.store.sessions.transcripts import add_entries
from byline.store.training import client_turns, consents, feedback, samples
from tests.support import ROOT, writing

STEPS = 10  # Turns in a conversation.
LANE = '[lanes.lab]\nkind = "chat"\nbase_url = "http://127.0.0.1:1"\nfirst_party = true'
BEGUN = replace(
    prompt.plain(date(2026, 1, 1)), tools=tuple(it.definition() for it in registry.tools())
)
PROSE = " ".join(path.read_text() for path in sorted(ROOT.glob("docs/*.md")))
CODE = "".join(path.read_text() for path in sorted(ROOT.glob("src/byline/llm/routing/*.py")))
dice = random.Random(0)


def some(text: str, size: int) -> str:
    start = dice.randrange(len(text) - size)
    return text[start : start + size]


def conversation() -> list[tuple[Message, Message]]:
    """What each turn is told, and its reply. Together they have about 1.2 KB."""
    told, found = Message("user", (Text(some(PROSE, 300)),)), []
    for step in range(STEPS):
        thought = Reasoning("readable", some(PROSE, 250), Native("lab:0", {}))
        call = ToolCall(f"call_{step}", "bash", dumps({"command": some(CODE, 60)}))
        parts = (thought, Text(some(PROSE, 150)), call)[: 2 if step == STEPS - 1 else 3]
        found.append((told, Message("assistant", parts)))
        told = Message("user", (ToolResult(call.id, some(CODE, 800)),))
    return found


def fill(home: Home, count: int) -> None:
    """Half are the agent's own, and half an outside client's. Each conversation has a score."""
    home.config.write_text(LANE)
    settings, transcripts = load_settings(home.config), {}
    ids = list(range(1000, 1600))
    sample = samples.Sample("v1", {}, ids, ids[:100], [-0.25] * 100, "end", "")
    with Database(home.database) as database, FileLiveness(home.run) as liveness:
        with writing(database, liveness) as (_, batch):
            consents.say(driver := batch.driver, EVERYONE, True)
            policies.keep(driver, settings)
            opening = client_turns.keep_prompt(
                driver, client_turns.Prompt(BEGUN.system, BEGUN.tools)
            )
            for number in range(count // STEPS):
                session, entries, parent = f"{number:012x}", [BEGUN], None
                for told, reply in conversation():
                    entries += (
                        [ToolStarted(""), ToolFinished(*told.results, sources=Sources())]
                        if parent
                        else [UserMessage(told)]
                    )
                    call = Receipt(
                        id=f"r-{dice.getrandbits(64):016x}",
                        time=timestamp(),
                        session=session,
                        token="client" if number % 2 else None,
                        position=len(entries),
                        requested="lab/policy",
                        lane="lab",
                        model="lab/policy",
                        reason="",
                        policy=settings.version,
                        status="ok",
                    )
                    batch.open(call)
                    batch.close(call)
                    samples.keep_sample(driver, call.id, None, sample)
                    entries.append(AssistantMessage(reply, "end", call.id, 0, 1, None))
                    if call.token:
                        subjects, body = (
                            tuple(for_client("0", session)),
                            client_turns.TurnBody(
                                client_turns.ClientIdentity("client", session),
                                (client_turns.HistoryMessage(told),),
                                reply,
                                "end",
                            ),
                        )
                        turn = client_turns.ClientTurn(
                            call.id, call.time, subjects, parent, None, opening, body
                        )
                        client_turns.keep_turn(driver, turn, call.id, call.id)
                        client_turns.name_heir(driver, turn)
                    parent = call.id
                transcripts[session] = None if number % 2 else rows(entries), parent
        with database.write() as connection:
            for session, (stored, _) in transcripts.items():
                if stored:
                    add_session(connection, session, "/w", "")
                    add_entries(connection, session, 0, stored)
        with writing(database, liveness) as (_, batch):
            for _, last in transcripts.values():
                feedback.give(batch.driver, feedback.FeedbackRequest(last, score=1))


# In a small process of its own, since a child's peak of memory starts from its parent's.
_MEASURE = """
import resource, subprocess, sys
command = [sys.executable, "-m", "byline", *sys.argv[1:]]
subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def main() -> None:
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as scratch:
            fill(Home(Path(scratch), Path(scratch)), count)
            env = os.environ | {"BYLINE_HOME": scratch, "BYLINE_CACHE": scratch}
            for form in ("sft", "atif", "rollouts", "kto"):
                began = time.perf_counter()
                command = [sys.executable, "-c", _MEASURE, "export", "--format", form]
                done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
                rate = count / (time.perf_counter() - began)
                said = done.stderr.splitlines()[0]
                print(f"{count:,} {form}: {rate:,.0f} turns/s in {done.stdout.strip()} MB. {said}")


if __name__ == "__main__":
    main()
