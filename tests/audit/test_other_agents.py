"""Small logs in the shapes that the other coding agents write."""

import json
import sqlite3
from contextlib import closing

import pytest

from byline.audit.default_paths import usual_places
from byline.audit.notes import SPLIT_CALLS
from tests.audit.samples import SECRET, claude_signature, fernet, lines, mixed

CLAUDE, GPT = "claude-opus-4-8", "gpt-5.5"
USER = {"role": "user", "content": [{"type": "text", "text": SECRET}]}


def call():
    return f"toolu_01{mixed(22)}"


def said(**more):
    thought = {"type": "thinking", "thinking": SECRET, "signature": claude_signature()}
    return {"role": "assistant", "content": [thought, {"type": "tool_use", "id": call()}]} | more


def database(**tables):
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, rows in tables.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
            for row in rows:
                values = [json.dumps(v) if isinstance(v, dict | list) else v for v in row.values()]
                connection.execute(
                    f"INSERT INTO {name} VALUES ({','.join('?' * len(row))})", values
                )
        connection.commit()
        return connection.serialize()


def zstd_frame(value):
    """One last block, stored as it is."""
    data = json.dumps(value).encode()
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def cline():
    history = [USER, said(modelInfo={"modelId": CLAUDE})]
    shown = [{"ts": 1, "type": "say", "say": "text", "text": SECRET, "role": "assistant"}]
    return {"s/api_conversation_history.json": history, "s/ui_messages.json": shown}


def cline_cli():
    messages = [USER, said(modelInfo={"id": CLAUDE})]
    return {"a.json": {"version": 1, "updated_at": "", "sessionId": "s", "messages": messages}}


def roo():
    details = f"<environment_details>\n<model>{CLAUDE}</model>\n</environment_details>"
    content = [{"type": "text", "text": text} for text in (f"<model>{GPT}</model>", details)]
    return {"s/api_conversation_history.json": [{"role": "user", "content": content}, said()]}


def vscode():
    one = {
        "toolCalls": [{"id": f"{call()}__vscode-17"}],
        "thinking": {"encrypted": claude_signature()},
    }
    changes = lines(
        {"kind": 0, "v": {"sessionId": "s", "creationDate": 1, "requests": []}},
        {"kind": 2, "k": ["requests"], "v": [{"response": [{"value": "undone"}]}] * 2},
        {"kind": 2, "k": ["requests"], "v": [{"modelId": CLAUDE, "response": []}], "i": 0},
        {"kind": 1, "k": ["requests", 0, "result"], "v": {"metadata": {"toolCallRounds": [one]}}},
    )
    return {"a.jsonl": changes}


def cursor(*later):
    bubbles = [
        {"type": 1, "text": SECRET, "modelInfo": {"modelName": CLAUDE}},
        {"type": 2, "thinking": {"text": SECRET, "signature": claude_signature()}},
        {"type": 2, "text": SECRET},
        *({"type": 2, "toolFormerData": {"toolCallId": call(), "modelCallId": "a"}} for _ in "12"),
        {"type": 2, "text": ""},
        *later,
    ]
    chat = {"fullConversationHeadersOnly": [{"bubbleId": n} for n in range(len(bubbles))]}
    pairs = {f"bubbleId:s:{n}": bubble for n, bubble in enumerate(bubbles)}
    pairs["composerData:s"] = chat | {"modelConfig": {"modelName": GPT}}
    rows = [{"key": key, "value": value} for key, value in reversed(pairs.items())]
    return {"state.vscdb": database(cursorDiskKV=rows)}


def cursor_cli(*blobs):
    about = json.dumps({"agentId": "s", "lastUsedModel": CLAUDE}).encode().hex()
    blocks = [{"type": "reasoning", "signature": claude_signature()}]
    blobs = blobs or (b"\n\x20\xff", USER, said(content=blocks))
    rows = [{"id": n, "data": data} for n, data in enumerate(blobs)]
    return {"store.db": database(meta=[{"key": "0", "value": about}], blobs=rows)}


def continue_():
    history = [
        {"message": USER},
        {"message": {"role": "assistant", "content": ""}},
        {"message": {"role": "thinking", "content": SECRET, "signature": claude_signature()}},
        {
            "message": {"role": "assistant", "toolCalls": [{"id": call()}]},
            "promptLogs": [{"modelTitle": "Mine", "completionOptions": {"model": CLAUDE}}],
        },
    ]
    return {"a.json": {"sessionId": "s", "workspaceDirectory": "", "history": history}}


def droid(model=CLAUDE):
    thought = said(content=said()["content"][:1])
    start = {"type": "session_start", "id": "s", "title": SECRET}
    messages = ({"type": "message", "message": each} for each in (USER, thought, said()))
    return {"s.jsonl": lines(start, *messages), "s.settings.json": {"model": model}}


def vibe():
    config = {"active_model": "big", "models": [{"alias": "big", "name": CLAUDE}]}
    meta = {"session_id": "s", "config": config}
    return {"session_1/messages.jsonl": lines(USER, said()), "session_1/meta.json": meta}


def goose():
    session = {"id": "s", "working_dir": "", "model_config_json": {"model_name": CLAUDE}}
    contents = (said()["content"][:1], [{"type": "toolRequest", "id": call()}])
    rows = [{"session_id": "s", "role": "assistant", "content_json": each} for each in contents]
    return {"sessions.db": database(sessions=[session], messages=rows)}


def crush():
    thought = {"type": "reasoning", "data": {"thinking": SECRET, "signature": claude_signature()}}
    failed = {"type": "finish", "data": {"reason": "error"}}
    row = {"session_id": "s", "role": "assistant", "model": CLAUDE}
    rows = [row | {"parts": [failed]}, row | {"parts": [thought]}]
    return {"crush.db": database(sessions=[{"id": "s", "message_count": 2}], messages=rows)}


def kilo():
    data = {"model": {"id": CLAUDE}, "content": said()["content"]}
    old = {"id": "m", "session_id": "other", "message_id": "m", "data": {"role": "user"}}
    new = {"session_id": "s", "type": "assistant", "data": data}
    sessions = [{"id": "s", "parent_id": None}]
    return {"kilo.db": database(session=sessions, message=[old], part=[old], session_message=[new])}


def zed():
    content = [{"Thinking": {"signature": claude_signature()}}, {"ToolUse": {"id": call()}}]
    messages = [{"User": {}}, {"Agent": {"content": content}}, "Resume"]
    data = zstd_frame({"model": {"model": CLAUDE}, "messages": messages})
    row = {"id": "s", "summary": SECRET, "data_type": "zstd", "data": data}
    return {"threads.db": database(threads=[row])}


def kimi():
    def event(kind, **more):
        return {"type": "context.append_loop_event", "event": {"type": kind, **more}}

    wire = lines(
        {"type": "metadata", "protocol_version": "1.4"},
        *[event("step.begin"), {"type": "llm.request", "model": CLAUDE}] * 2,
        event("content.part", part={"type": "think", "encrypted": claude_signature()}),
        *(event(kind, toolCallId=call()) for kind in ("tool.call", "tool.result", "tool.call")),
        event("step.end"),
        {"type": "usage.record", "model": CLAUDE, "usage": {"output": 1}},
    )
    return {"s/agents/main/wire.jsonl": wire}


def kimi_cli():
    part = {"type": "think", "think": SECRET, "encrypted": claude_signature()}
    events = ({"message": {"type": kind, "payload": part}} for kind in ("StepBegin", "ContentPart"))
    wire = lines({"type": "metadata", "protocol_version": "1.1"}, *events)
    return {"s/wire.jsonl": wire, "s/context.jsonl": lines(USER, said())}


def openhands():
    event = {"kind": "ActionEvent", "timestamp": "", "source": "agent"}
    event |= {"llm_response_id": "chatcmpl-7d3c1e52-9b4a-4f60-8c21-5e7a90b3d4f8"}
    event |= {"thinking_blocks": said()["content"][:1]}
    files = {f"s/events/{n}.json": event | {"id": n, "tool_call_id": call()} for n in "12"}
    prompt = {"kind": "SystemPromptEvent", "id": "0", "timestamp": "", "source": "agent"}
    files["s/events/0.json"] = prompt | {"system_prompt": {"type": "text", "text": SECRET}}
    return files | {"s/base_state.json": {"agent": {"llm": {"model": CLAUDE}}}}


def amp():
    return {"a.json": {"id": "T-1", "messages": [USER, said(usage={"model": CLAUDE})]}}


def swe_agent():
    config = json.dumps({"agent": {"model": {"name": CLAUDE}}})
    history = [said(is_demo=True), USER, said()]
    steps = [{"query": history, "messages": history}]
    return {
        "a.traj": {"trajectory": steps, "history": history, "info": {}, "replay_config": config}
    }


def mini_swe_agent():
    message = said(extra={"response": {"model": CLAUDE, "choices": [{"message": said()}]}})
    return {"a.json": {"trajectory_format": "mini-swe-agent-1.1", "messages": [USER, message]}}


def write(folder, files):
    for name, content in files.items():
        if isinstance(content, dict | list):
            content = json.dumps(content, indent=1)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


FORMATS = {
    cline: "cline", cline_cli: "cline", roo: "cline", vscode: "vscode", cursor: "cursor",
    cursor_cli: "cursor", continue_: "continue", droid: "droid", vibe: "vibe", goose: "goose",
    crush: "crush", kilo: "opencode", zed: "zed", kimi: "kimi", kimi_cli: "kimi", amp: "amp",
    openhands: "openhands", swe_agent: "swe-agent", mini_swe_agent: "swe-agent",
}  # fmt: skip


@pytest.mark.parametrize("make", FORMATS)
def test_one_response_is_counted_once_with_its_model_and_its_maker(audit, workspace, make):
    (row,), found = audit(write(workspace, make()))
    assert (row["format"], row["family"]) == (FORMATS[make], "anthropic")
    assert row["claimed"] == (None if make is kimi_cli else CLAUDE)
    unnamed = {amp: "T-1", swe_agent: row["file"], mini_swe_agent: row["file"]}
    assert row["session"] == unnamed.get(make, "s")
    assert not [skip for skip in found.notes.skips if skip.is_loss]
    assert SECRET not in json.dumps(row)


def test_a_sessions_latest_model_accuses_no_response(audit, workspace):
    (row,), _ = audit(write(workspace, droid(GPT)))
    assert (row["claimed"], row["family"], row["verdict"]) == (None, "anthropic", "unmasked")


def test_a_responses_own_model_does(audit, workspace):
    rows, _ = audit(write(workspace, cursor({"type": 2, "thinking": {"signature": fernet()}})))
    assert [row["verdict"] for row in rows] == ["consistent", "mismatch"]


def test_a_forks_copy_counts_once_but_a_numbered_call_is_no_copy(audit, workspace):
    numbered = said(content=[{"type": "tool_use", "id": "functions.read_the_file:0"}])
    history = [USER, said(), USER, numbered]
    files = {f"{task}/api_conversation_history.json": history for task in "ab"}
    rows, _ = audit(write(workspace, files))
    assert [row["session"] for row in rows] == ["a", "a", "b"]


def test_a_trajectory_holds_its_subagents_and_marks_what_it_copied(audit):
    step = {"source": "agent", "message": SECRET}
    steps = [step | {"is_copied_context": True}, step | {"llm_call_count": 0}, step]
    run = {"schema_version": "ATIF-v1.7", "session_id": "s", "agent": {"model_name": GPT}}
    child = run | {"trajectory_id": "t", "steps": [step | {"model_name": CLAUDE}]}
    rows, _ = audit(run | {"steps": steps, "subagent_trajectories": [child]})
    found = [(row["session"], row["parent"], row["claimed"]) for row in rows]
    assert found == [("s", None, GPT), ("t", "s", CLAUDE)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.md": "\n# aider chat started at 2026-05-01 10:00:00\n"}, "Aider's history"),
        ({"agent-transcripts/a.txt": "user:\nhello\n"}, "text transcript"),
        ({"ui_messages.json": [{"type": "say"}]}, "api_conversation_history.json"),
        ({"a.traj": {"trajectory": [{}], "history": [], "info": {}}}, "history leaves out"),
        ({"a.json": {"creationDate": 1, "requests": [{"response": "Hi"}]}}, "unknown shape"),
        ({"a.json": {"schema_version": "ATIF-v9", "steps": [{"source": "muse"}]}}, "(muse)"),
        (cursor_cli(b"\xff\x00"), "not understood"),
        (
            {"a.db": database(threads=[{"summary": "", "data_type": "zstd", "data": b"torn"}])},
            "not understood",
        ),
    ],
)
def test_a_log_that_cannot_be_judged_is_named(audit, workspace, files, cause):
    rows, found = audit(write(workspace, files))
    assert not rows
    assert [skip.file for skip in found.notes.skips if skip.is_loss and cause in skip.what] == [
        str(workspace / name) for name in files
    ]


def test_an_extensions_tasks_are_found_without_their_copies_of_the_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    task = ".vscode-server/data/User/globalStorage/rooveterinaryinc.roo-cline/tasks/1"
    history = f"{task}/api_conversation_history.json"
    write(tmp_path, {history: [], f"{task}/checkpoints/a.json": []})
    places = usual_places(tmp_path / "byline.db")
    assert [path for agent, path in places if agent == "Roo Code" and path.exists()] == [
        tmp_path / history
    ]


def test_calls_that_may_have_been_made_together_put_the_count_in_doubt(audit, workspace):
    talk = [
        {"role": role, "content": [{"type": kind, "id": call()}]}
        for role, kind in [("assistant", "toolRequest"), ("user", "toolResponse")] * 2
    ]
    files = cursor({"type": 2, "toolFormerData": {"toolCallId": call()}})
    files["goose.jsonl"] = lines({"working_dir": "", "message_count": 4}, *talk)
    rows, found = audit(write(workspace, files))
    assert len(rows) == 4
    assert set(found.notes.doubts[SPLIT_CALLS]) == {str(workspace / name) for name in files}


def test_one_id_from_a_gateway_makes_no_response_a_copy(audit, workspace):
    own = f"msg_{mixed(24)}"
    files = {f"{task}/api_conversation_history.json": [USER, said(id=own)] for task in "ab"}
    event = {"id": "e", "timestamp": "", "source": "agent", "llm_response_id": own}
    kinds = ("ActionEvent", "ObservationEvent") * 2
    files["events.json"] = [event | {"kind": kind, "tool_call_id": call()} for kind in kinds]
    rows, _ = audit(write(workspace, files))
    assert sorted(row["format"] for row in rows) == ["cline", "cline", "openhands", "openhands"]
