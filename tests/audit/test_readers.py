import base64
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.audit.samples import SECRET, agent_logs, claude_code, fernet, lines, mixed
from tests.recordings import events, exchanges


@pytest.mark.slow
def test_the_counts_of_real_logs(audit):
    folder = agent_logs()
    rows, _ = audit(folder)
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) == 39
    for name, counts in expected.items():
        own = [row for row in rows if row["file"] == str(folder / name)]
        wanted = Counter(counts["models"]) + Counter(counts.get("progress_models"))
        assert Counter(row["claimed"] for row in own) == wanted, name
        assert {row["format"] for row in own} <= {counts["format"]}
    assert "mismatch" not in {row["verdict"] for row in rows}
    assert {row["format"] for row in rows if row["subagent"]} == {
        "claude-code", "codex", "pi", "gemini-cli"
    }  # fmt: skip


def test_a_line_number_leads_to_its_response(audit):
    rows, _ = audit(agent_logs() / "opencode")
    for row in rows:
        with open(row["file"]) as file:
            assert row["id"] in file.readlines()[row["line"] - 1]


def test_a_subagents_response_counts_once_though_its_parent_repeats_it(audit, workspace):
    own = claude_code(isSidechain=True, agentId="a1")
    progress = {"type": "progress", "sessionId": "s1", "data": {"agentId": "a1", "message": own}}
    (workspace / "s1/subagents").mkdir(parents=True)
    (workspace / "s1/subagents/agent-a1.jsonl").write_text(lines(own))
    (workspace / "s1.jsonl").write_text(lines(claude_code(), progress))
    rows, _ = audit(workspace)
    assert [(row["file"][-8:], row["session"], row["parent"]) for row in rows] == [
        ("a1.jsonl", "s1/a1", "s1"),
        ("s1.jsonl", "s1", None),
    ]


def test_pis_joined_ids_and_wrapped_reasoning(audit):
    item = {"type": "reasoning", "summary": [{"text": SECRET}], "encrypted_content": fernet()}
    content = [
        {"type": "thinking", "thinking": SECRET, "thinkingSignature": json.dumps(item)},
        {"type": "toolCall", "id": f"call_{mixed(24)}|fc_{'0a' * 25}"},
    ]
    message = {"role": "assistant", "model": "claude-opus-5", "content": content}
    head = {"type": "session", "id": "p1", "cwd": "/", "timestamp": "2026-01-01"}
    (row,), _ = audit(lines(head, {"type": "message", "message": message}))
    assert (row["format"], row["verdict"], len(row["evidence"])) == ("pi", "mismatch", 3)
    assert row["reasoning"] == ("summarised", "encrypted")


def test_a_database_is_read_with_its_write_ahead_log_and_left_as_it_was(audit, workspace, tmp_path):
    export = json.loads((agent_logs() / "opencode/agentlogs-crud.json").read_text())
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as live:
        live.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE session (id, parent_id);"
            "CREATE TABLE message (id, session_id, data); CREATE TABLE part (message_id, data);"
            "INSERT INTO session VALUES ('child', 'parent')"
        )
        for number, message in enumerate(export["messages"]):
            info, parts = json.dumps(message["info"]), map(json.dumps, message["parts"])
            live.execute("INSERT INTO message VALUES (?, 'child', ?)", (number, info))
            live.executemany("INSERT INTO part VALUES (?, ?)", ((number, part) for part in parts))
        for name in ("opencode.db", "opencode.db-wal"):
            shutil.copy(tmp_path / name, workspace)
        in_use, _ = audit(tmp_path / "opencode.db")
    before = {path: path.read_bytes() for path in workspace.iterdir()}
    copied, _ = audit(workspace)
    assert {path: path.read_bytes() for path in workspace.iterdir()} == before
    exported, _ = audit(export)
    for rows in (in_use, copied):
        assert [row["evidence"] for row in rows] == [row["evidence"] for row in exported]
        assert {row["parent"] for row in rows} == {"parent"}


@pytest.mark.parametrize(
    ("dialect", "provider"),
    [("chat", "openai"), ("responses", "openai"), ("messages", "anthropic"), ("gemini", "google")],
)
def test_replies_in_each_wrapping(audit, dialect, provider):
    own = [e for e in exchanges(dialect) if e["provider"] == provider and e["status"] == 200]
    streams = [e for e in own if e["stream"]][:2]
    whole = [e["body"] for e in own if not e["stream"]][:2]
    entries = [
        {
            "request": {"url": e["url"], "postData": {"text": json.dumps(e["request"])}},
            "response": {
                "status": 200,
                "content": {
                    "encoding": "base64",
                    "text": base64.b64encode(e["body"].encode()).decode(),
                },
            },
        }
        for e in streams
    ]
    for content in (
        "".join(e["body"] for e in streams),
        lines(*(event for e in streams for event in events(e))),
        "\n".join(json.dumps(json.loads(body), indent=2) for body in whole),
        {"log": {"entries": [*entries, {"request": {"url": "https://example.com/a.css"}}]}},
    ):
        rows, _ = audit(content)
        assert [(row["verdict"], row["family"]) for row in rows] == [("consistent", provider)] * 2


def test_the_name_that_was_asked_for_is_a_claim_too_unless_it_had_fallbacks(audit):
    reply = next(e for e in exchanges("chat") if e["provider"] == "openai" and e["status"] == 200)
    asked = {"model": "claude-opus-5"}
    requests = (asked, asked | {"models": ["gpt-4o"]})
    rows, _ = audit(lines(*(reply | {"request": r, "provider": "google"} for r in requests)))
    assert [(row["id"], row["family"], row["verdict"]) for row in rows] == [
        (reply["id"], "openai", "mismatch"),
        (reply["id"], "openai", "consistent"),
    ]
