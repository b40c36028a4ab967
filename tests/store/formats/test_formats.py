"""What a released Byline stored must open, whole, for ever."""

import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from yarl import URL

from byline.agent.details import Checklist, NotAllowed
from byline.agent.entries import ApprovalDecided, ApprovalRequested, ToolFinished
from byline.agent.exposure.screening import private_text
from byline.agent.exposure.seen import who_saw
from byline.agent.history import messages
from byline.agent.session import load_entries, load_with_files
from byline.core.config import Settings
from byline.core.conversation import Message, Reply, Request, Text
from byline.llm.routing import resolve
from byline.llm.routing.reasoning import digests
from byline.llm.routing.reasoning_lookup import RequestClues, restore
from byline.llm.training_policy import digests as trail
from byline.proxy.endpoint import remote
from byline.proxy.login import Logins
from byline.server.api.idempotency import fingerprint
from byline.store import Database
from byline.store.access.grants import list_grants
from byline.store.access.marks import list_marks
from byline.store.access.tokens import find_token
from byline.store.db.driver import Driver
from byline.store.db.tables import REVISION
from byline.store.ledger.reasoning_store import recall
from byline.store.ledger.receipts import find_receipts, verify
from byline.store.ledger.spending import calls_by_model
from byline.store.sessions.approvals import decision_on
from byline.store.sessions.records import list_sessions
from byline.store.sessions.schedules import list_schedules
from tests.commands import command

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", sorted({REVISION, *(path.stem for path in HERE.glob("*.sql"))}))
def test_a_store_of_each_format_opens_whole(home, name):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript((HERE / f"{name}.sql").read_text())
    with Database(home.database) as database:
        assert verify(database).problems == []
        session = list_sessions(database)[0]
        own = [r for r in find_receipts(database, session=session.id) if not r.token]
        assert [receipt.status for receipt in own] == ["ok", "error", "ok"]
        assert sum(calls_by_model(database).values()) == len(list(find_receipts(database)))
        history = messages(load_entries(database, session.id))
    assert [message.text for message in history] == ["Write a note", "Writing.", "", "Done."]
    assert history[2].results[0].text == "Wrote café.txt (1 line)."
    assert [r.form for message in history for r in message.reasoning] == ["signed", "encrypted"]


def test_what_the_agent_stored_keeps_its_meaning(home):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript((HERE / "0005.sql").read_text())
    with Database(home.database) as database:
        sessions = list_sessions(database)
        kinds = {type(entry) for it in sessions for entry in load_entries(database, it.id)}
        assert {kind.__struct_config__.tag for kind in kinds} == {
            "begun", "commissioned", "chose", "asked", "answered", "started", "delegated", "ran",
            "overflowed", "compacted", "halted", "resumed", "noted",
        }  # fmt: skip
        assert [(bool(it.parent), it.private) for it in sessions[1:]] == [
            (True, True),
            (False, True),
        ]
        assert [(str(it.path), it.cause) for it in list_marks(database)] == [("/w/diary", "user")]
        assert [(it.kind, it.session) for it in list_grants(database)] == [("host", None)]
        assert [it.cron for it in list_schedules(database)] == ["0 9 * * *"]
        seen = who_saw(Path("/w/notes.txt"), database, Settings()).sightings
    assert {it.exposure for it in seen} == {"shown", "retold"}


def test_approvals_and_blobs_keep_their_meaning(home):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript((HERE / "0008.sql").read_text())
    with Database(home.database) as database:
        entries = load_with_files(database, list_sessions(database)[-1].id)
        (waiting,) = [it.approval for it in entries if isinstance(it, ApprovalRequested)][1:]
        assert decision_on(database, waiting.id) is None
    (decided,) = [it for it in entries if isinstance(it, ApprovalDecided)]
    assert (decided.decision.answer, decided.decision.by) == ("no", "api")
    read, plan, refused = (it for it in entries if isinstance(it, ToolFinished))
    assert b64decode(read.result.images[0].data).startswith(b"\x89PNG")
    assert (plan.details, refused.details) == (Checklist(("Look",), 0), NotAllowed())


def test_stored_digests_still_know_their_text(home):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript((HERE / "0009.sql").read_text())
    with Database(home.database) as database:
        assert (
            private_text(database).source_of("I have not told Marta about the loan") == "/w/diary"
        )
        assert (
            who_saw(Path("/w/a.png"), database, Settings()).sightings == []
        )  # No call followed its reading.
        assert who_saw(Path("/w/notes.txt"), database, Settings()).sightings


def test_a_stored_retry_key_still_knows_its_request(home):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript((HERE / "0010.sql").read_text())
        ((stored,),) = connection.execute("SELECT fingerprint FROM idempotency_keys")
    assert stored == fingerprint("POST", URL("/api/sessions/ab/messages"), b'{"text": "Hi"}')


async def test_stored_reasoning_still_finds_its_issuer(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-example")
    endpoint = await remote(resolve("openai/gpt-5.5", Settings()), home, Logins(), None)
    assert endpoint.target.issuer == "openai:0a31cb709efa34b7"


def test_a_stored_token_still_works_and_finds_its_reasoning(home):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript((HERE / "0004.sql").read_text())
        ((issuer,),) = connection.execute("SELECT issuer FROM seals")
        ((reply,),) = connection.execute("SELECT reply FROM captures")
    said = msgspec.json.decode(reply, type=Reply).message
    history = (Message("user", (Text("Hi"),)), Message("assistant", (Text("Hello."),)))
    clues = RequestClues.of(Request(history, "Be brief.")).turns
    with Database(home.database) as database, Driver(database) as driver:
        token = find_token(driver, "byl_example")
        known = recall(driver, token.hash, 36_500, clues, digests(said)).known_to(issuer)
    assert restore(history[1], known.kept[1]).reasoning == said.reasoning
    assert len(known.issued_digests) == 1


def test_what_was_recorded_for_training_keeps_its_meaning(home):
    with closing(sqlite3.connect(home.database)) as connection:
        connection.executescript((HERE / "0006.sql").read_text())
        ((token,),) = connection.execute("SELECT hash FROM tokens WHERE name = 'trainee'")
        stored = connection.execute("SELECT gist, place FROM turns ORDER BY time").fetchall()
        echoes = {digest for (digest,) in connection.execute("SELECT digest FROM echoes")}
    rows = {it: command(home, "export", "-f", it).rows for it in ("sft", "dpo", "rollouts")}
    assert [row["messages"][-1]["content"] for row in rows["sft"]] == ["A bird.", "Fish."]
    assert rows["dpo"][0]["chosen"][0]["content"] == "A wading bird."
    assert [(it["policy_version"], it["reward"]) for it in rows["rollouts"]] == [("v1", 0.75)]
    arms = command(home, "experiment", "report", "--json").rows[0]["arms"]
    assert arms[0]["metrics"]["feedback"]["mean"] == arms[1]["metrics"]["preference"]["mean"] == 1

    said = [Message("user", (Text("What does it eat?"),)), Message("assistant", (Text("Fish."),))]
    assert stored[-1] == (trail.gist(token, said[1]), trail.places(f"token:{token}/b", said)[-1])
    assert trail.echo(token, "the heron stands on one leg so as") in echoes
