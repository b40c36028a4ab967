"""Formats that no reader was written for."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.audit.samples import SECRET, lines, mixed
from tests.audit.unknown_formats import BLOCKS, CALL, FORMATS, SEALED, TIME


def essentials(row):
    return *(row[key] for key in ("session", "parent", "claimed", "time")), len(row["evidence"])


WANTED = ("kid", "top", "m1", "2026-05-28T20:26:40.000000Z", 3)


@pytest.mark.parametrize("name", FORMATS)
def test_fields_are_found_wherever_they_stand(audit, name):
    rows, found = audit(FORMATS[name])
    assert [essentials(row) for row in rows] == [WANTED]
    assert {
        "session",
        "parent",
        "model",
        "time",
        "call_id",
        "signature",
    } <= found.notes.taken.keys()
    assert SECRET not in repr((rows, found))


def test_tables_are_joined(audit, workspace):
    with closing(sqlite3.connect(workspace / "agent.sqlite")) as store, store:
        store.executescript(f"""
            CREATE TABLE messages (id, session_id, role, created, extra);
            CREATE TABLE tool_calls (id, message_id, arguments);
            CREATE TABLE sessions (id, parent_id, model);
            INSERT INTO sessions VALUES ('kid', 'top', 'm1'), ('top', NULL, 'm2');
            INSERT INTO messages VALUES (1, 'kid', 'user', 0, x'ff00');
            INSERT INTO tool_calls VALUES ('{CALL}', 2, '{{"model": "x"}}');
        """)
        extra = json.dumps(BLOCKS[:1])
        store.execute("INSERT INTO messages VALUES (2, 'kid', 'assistant', ?, ?)", (TIME, extra))
    rows, _ = audit(workspace)
    assert [essentials(row) for row in rows] == [WANTED]


@pytest.mark.slow
def test_map_corrects_the_guesses(byline, workspace):
    record = {"wer": "Muse", "model": "v2", "kopf": {"hirn": "gpt-5.5"}, "siegel": [SEALED]}
    (workspace / "log").write_text(lines(record))
    assert "--map" in byline("audit", "log", status=2).stderr
    mapped = ("--map", "role=wer,Model=kopf.hirn", "--map", "signature=siegel[]", "--map", "id=nr")
    done = byline("audit", "log", "--jsonl", *mapped)
    assert [json.loads(done.stdout)[key] for key in ("claimed", "verdict")] == [
        "gpt-5.5",
        "consistent",
    ]
    assert "kopf.hirn (1)" in done.stderr
    assert "id=nr matched nothing" in done.stderr
    assert "Did you mean model" in byline("audit", "log", "--map", "modle=x", status=2).stderr


@pytest.mark.parametrize(
    "content",
    [
        {"name": "app", "version": "1.0", "dependencies": {"openai": "^5"}},
        {"model": "gpt-5.5", "agents": [{"name": "helper", "model": "opus", "type": "agent"}]},
        {"role": "assistant", "model": "gemini-2.5-pro", "prompt": "You are"},
        [{"model": "Civic", "usage": {"km": 3}}],
        {"paths": {"/a": {"responses": [{"type": "response", "description": "OK"}]}}},
    ],
)
def test_settings_are_not_responses(audit, content):
    rows, found = audit(content)
    assert (rows, len(found.barren)) == ([], 1)


def test_nothing_that_a_tool_or_the_agent_holds_accuses_a_model(audit):
    claude = {"role": "assistant", "tool_calls": [{"id": f"toolu_01{mixed(22)}"}]}
    quoting = [{"id": "1", "output": {"signature": SEALED}}]
    rows, _ = audit(
        lines(
            {
                "role": "assistant",
                "model": "deepseek-chat",
                "content": "",
                "encrypted_body": SEALED,
            },
            {"role": "assistant", "tool_calls": quoting},
            claude | {"model": "claude-opus-5"},
            {"type": "tool_end", "details": {"model": "gpt-image-1"}},
            claude,
        )
    )
    assert [row["verdict"] for row in rows] == ["inconclusive"] * 2 + ["consistent"] * 2


def test_text_under_a_likely_key_is_not_shown(audit):
    said = {"role": "assistant", "content": "", "thread": "my PIN is 4821", "model": "密码是 4821"}
    rows, _ = audit(lines(said))
    assert (len(rows), "4821" in repr(rows)) == (1, False)


def test_a_session_within_another_is_its_subagent(audit):
    turns = [{"role": "assistant", "content": BLOCKS}]
    inner = {"kid": {"model": "m2", "turns": turns}}
    rows, _ = audit({"id": "top", "model": "m1", "subagents": inner, "turns": turns})
    assert {(row["session"], row["parent"], row["claimed"]) for row in rows} == {
        ("top", None, "m1"),
        ("kid", "top", "m2"),
    }


@pytest.mark.parametrize(("time", "family"), [(1_758_955_694, "openai"), (TIME, None)])
def test_a_chat_id_is_checked_against_the_logs_own_time(audit, time, family):
    said = {"role": "assistant", "content": "", "ts": time, "id": f"chatcmpl-CKJ0a{mixed(24)}"}
    assert audit(lines(said))[0][0]["family"] == family
