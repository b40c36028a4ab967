"""Results from before blobs and typed details, on both kinds of database."""

import json
from base64 import b64encode

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import text

from byline.agent.details import Checklist, NotAllowed
from byline.agent.entries import Sources
from byline.agent.session import load_entries, load_with_files
from byline.store import Database
from byline.store.sessions.transcripts import read_transcript
from tests.servers import either_database

PICTURE = {"type": "image", "media_type": "image/png", "data": b64encode(b"\x89PNG\0").decode()}
RESULTS = {
    "read": {"text": "An image, café \0.", "images": [PICTURE]},
    "plan": {"text": "- [x] Look\n- [ ] Leap"},
    "schedule": {"text": "The user did not allow this (schedule Rest).", "is_error": True},
    "bash": {"text": "Done."},
    "write": {"text": "Wrote a."},
}


def old_entries():
    calls = [
        {"type": "tool_call", "id": name, "name": name, "arguments": '{"path": "a"}'}
        for name in RESULTS
    ]
    facts = {"stop": "tool_calls", "receipt": "r", "cost": None, "seconds": 1, "context": None}
    yield {"type": "asked", "message": {"role": "user", "parts": [PICTURE]}}
    yield {"type": "answered", "message": {"role": "assistant", "parts": calls}, **facts}
    for name, result in RESULTS.items():
        yield {"type": "ran", "result": {"type": "tool_result", "call_id": name, **result}}


@pytest.fixture
def migrated(home):
    with (old := Database(home.store)).write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "byline.store.db:migrations")
        command.upgrade(config, "0007")
        for session, entries in (("s", map(json.dumps, old_entries())), ("bad", ["{", "[]", "{}"])):
            columns = "id, workspace, title, created, updated, length"
            row = text(f"INSERT INTO sessions ({columns}) VALUES (:id, '/w', '', '', '', 0)")
            connection.execute(row, {"id": session})
            row = text("INSERT INTO transcript VALUES (:id, :at, '', :entry, NULL)")
            rows = [{"id": session, "at": at, "entry": it} for at, it in enumerate(entries)]
            connection.execute(row, rows)
    old.kind.engine.dispose()
    with Database(home.store) as database:
        yield database


@either_database
def test_images_leave_the_rows_and_come_back_whole(migrated):
    assert not any(PICTURE["data"] in row.entry for row in read_transcript(migrated, "s"))
    asked, _, read, *_ = load_with_files(migrated, "s")
    assert asked.message.parts[0].data == read.result.images[0].data == PICTURE["data"]
    assert read.result.text == RESULTS["read"]["text"]
    assert [row.entry for row in read_transcript(migrated, "bad")] == ["{", "[]", "{}"]


def test_results_gain_what_their_tools_names_used_to_say(migrated):
    _, plan, schedule, bash, write = load_entries(migrated, "s")[2:]
    assert (plan.details, schedule.details) == (Checklist(("Look", "Leap"), 1), NotAllowed())
    assert bash.sources == Sources(reach=("/w",), via="a shell command")
    assert write.sources == Sources(("/w/a",))
