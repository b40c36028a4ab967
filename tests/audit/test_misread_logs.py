"""Compressed files, forks, formats that look alike, and responses that are several events."""

import gzip
import json
import lzma
import sqlite3
import uuid
from collections import Counter
from contextlib import closing

import pytest

from byline.audit import sources
from byline.audit.notes import JOINED_CALLS, NOT_UNDERSTOOD, SPLIT_CALLS
from tests.audit.samples import claude_code, fernet, lines, mixed
from tests.audit.test_bad_input import tarred, zipped
from tests.support import ROOT, unavailable

EARLY, FORKED, LATE = (f"2026-07-01T10:{minute}:00.000Z" for minute in (10, 20, 30))


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared" / "failing-logs"
    return folder if folder.exists() else unavailable(f"{folder} is missing")


def losses(found):
    return [skip.what for skip in found.notes.skips if skip.is_loss]


def summary(rows):
    return Counter((row["format"], row["session"][-8:], row["subagent"]) for row in rows)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("codex-zstd", {("codex", "old", False): 2, ("codex", "new", False): 1}),
        ("codex-fork", {("codex", "0000000a", False): 2, ("codex", "0000000b", False): 1}),
        ("codex-events-only", {("codex", "review-1", True): 1}),
        ("qwen-code-log", {("qwen-code", "00000001", False): 2}),
        ("copilot-log", {("copilot", "shop-1", False): 2}),
    ],
)
def test_the_shared_logs(audit, shared, name, wanted):
    rows, found = audit(shared / name)
    assert (summary(rows), losses(found)) == (wanted, [])
    assert {row["claimed"] for row in rows} == {"gpt-5.5"}


def test_sessions_that_say_the_same_are_not_copies(audit, shared):
    rows, _ = audit(shared)
    assert len(rows) == 11
    assert next(r["family"] for r in rows if r["format"] == "qwen-code") == "anthropic"


def frame(data, newlines=0):
    """A Zstandard frame: blocks as they are, then blocks of 100,000 line ends each."""
    chunks = [data[start : start + 50_000] for start in range(0, len(data), 50_000)]
    blocks = [(len(chunk) << 3).to_bytes(3, "little") + chunk for chunk in chunks]
    blocks += [(100_000 << 3 | 2).to_bytes(3, "little") + b"\n"] * newlines
    return b"\x28\xb5\x2f\xfd\0\x50" + b"".join(blocks) + b"\1\0\0"


LOG = lines(*(claude_code() for _ in range(200))).encode()
PACKED = {
    "frames": frame(LOG[:777]) + frame(b"") + frame(LOG[777:]),
    "pzstd": b"\x50\x2a\x4d\x18\4\0\0\0size" + frame(LOG),
    "in a zip": zipped(log=frame(LOG)),
    "round a tar": frame(gzip.decompress(tarred(LOG))),
    "gzip members": gzip.compress(LOG[:777], 1) + gzip.compress(LOG[777:], 1),
    "lzma": lzma.compress(LOG, lzma.FORMAT_ALONE, preset=0),
}


@pytest.mark.parametrize("form", PACKED)
def test_a_compressed_log_is_read_whole(audit, form):
    rows, found = audit(PACKED[form])
    assert (len(rows), found.notes.skips) == (200, [])


@pytest.mark.parametrize(
    ("rest", "cause"),
    [(frame(LOG)[:8], "cut short"), (b"\x28", "cut short"), (b"x" * 9, "damaged")],
)
def test_damaged_zstd_gives_what_it_holds_and_says_so(audit, rest, cause):
    rows, found = audit(frame(LOG) + rest)
    assert (len(rows), losses(found)) == (200, [f"the rest of it, since it is {cause}"])


def test_zstd_has_the_limit_too(audit, monkeypatch):
    monkeypatch.setattr(sources, "MOST_UNPACKED", 2**19)
    _, found = audit(frame(LOG, newlines=50_000))
    assert "unpacks to over" in losses(found)[0]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a", b"\x04\x22\x4d\x18....", "LZ4"),
        ("a.jsonl.br", b"\x1b\x03\x00\xf8", "named as a log"),
        ("a.json", '```json\n{\n "messages": []\n}\n```', "code fence"),
        ("a.jsonl", lines({"wer": "Muse"}), NOT_UNDERSTOOD),
        ("a.json", {"messages": [{"wer": "Muse"}]}, NOT_UNDERSTOOD),
        ("a", lines({"role": "user", "text": "Hi"}, {"role": "muse"}), NOT_UNDERSTOOD),
    ],
)
def test_what_looks_like_a_log_and_yields_nothing_is_a_loss(audit, name, content, said):
    rows, found = audit(content, name)
    assert (rows, len(found.notes.skips)) == ([], 1)
    assert said in losses(found)[0]


@pytest.mark.slow
def test_the_command_names_guesses_and_fails_on_what_it_skipped(byline, workspace):
    (workspace / "a.jsonl").write_text(lines({"role": "assistant", "content": "Hi"}))
    (workspace / "package.json").write_text('{"name": "app"}')
    (workspace / "gateway.jsonl").write_text(lines(*through_a_gateway("m", 0, 0)))
    shown = byline("audit", ".", "--fail-on", "skipped", "--html", "page.html").stdout
    assert "are guesses" in shown
    assert "count may be wrong in 1 file" in shown
    assert "count may be wrong in 1 file" in (workspace / "page.html").read_text()
    (workspace / "b.jsonl.zst").write_bytes(frame(LOG)[:20])
    assert "cut short" in byline("audit", ".", "--fail-on", "skipped", status=1).stdout


def rollout(kind, time=EARLY, **payload):
    return {"timestamp": time, "type": kind, "payload": payload}


def uuid7(moment):
    return f"019c0000-{moment:04}-7000-8000-{moment:012}"


def codex_turn(moment, time, has_ids=True):
    turn = {"turn_id": uuid7(moment)} if has_ids else {}
    return [
        rollout("turn_context", time, model="gpt-5.5", **turn),
        rollout("response_item", time, type="message", role="user"),
        rollout("response_item", time, type="reasoning", encrypted_content=fernet()),
        rollout("event_msg", time, type="agent_message", message="Done."),
        rollout("response_item", time, type="message", role="assistant", content="Done."),
    ]


def codex(has_ids=True, keeps=lambda record: True):
    old, head = codex_turn(2, EARLY, has_ids), rollout("session_meta", id=uuid7(1))
    own = rollout("session_meta", FORKED, id=uuid7(3), forked_from_id=uuid7(1))
    copied = [record | {"timestamp": FORKED} for record in (head, *old) if keeps(record)]
    return [head, *old], [own, *copied, *codex_turn(4, LATE, has_ids)]


def claude(**more):
    old, new = (claude_code(session=s, uuid=str(uuid.uuid4())) for s in ("old", "new"))
    for record in (old, new):
        record["message"] |= more
    mark = {"sessionId": "old", "messageUuid": old["uuid"]}
    new["message"]["id"] += "1"
    return [old], [old | {"sessionId": "new", "forkedFrom": mark}, new]


def claude_resumed():
    old, new = claude_code(session="old"), claude_code(session="new", timestamp=LATE)
    head = {"type": "queue-operation", "timestamp": FORKED}
    return [old], [head, old | {"sessionId": "new"}, new]


def qwen_record(own, session="old", parts=({"text": "Hi"},), **more):
    record = {"uuid": own, "parentUuid": None, "sessionId": session, "type": "assistant"}
    return record | {"message": {"role": "model", "parts": parts}} | more


def qwen():
    copy = qwen_record("1", "new", forkedFrom={"sessionId": "old"})
    return [qwen_record("1")], [copy, qwen_record("2", "new")]


def pi():
    said = {"type": "message", "message": {"role": "assistant", "model": "m", "content": "Hi"}}
    head = {"type": "session", "id": "old", "cwd": "/", "timestamp": EARLY}
    own = head | {"id": "new", "timestamp": FORKED, "parentSession": "/s/2026_old.jsonl"}
    old = said | {"id": "1", "timestamp": EARLY}
    return [head, old], [own, old, said | {"id": "2", "timestamp": LATE}]


def opencode():
    def export(session, began, *times):
        infos = [{"id": mixed(26), "role": "assistant", "time": {"created": t}} for t in times]
        said = [{"info": info, "parts": [{"type": "text"}]} for info in infos]
        return [{"info": {"id": session, "time": {"created": began}}, "messages": said}]

    return export("ses_old", 10, 11), export("ses_new", 20, 11, 21)


def gemini():
    head = {"sessionId": "old", "projectHash": "p", "startTime": EARLY}
    old, new = ({"id": t, "type": "gemini", "timestamp": t, "content": "Hi"} for t in (EARLY, LATE))
    return [head, old], [head | {"sessionId": "new", "startTime": FORKED}, old, new]


def event(kind, time=EARLY, **data):
    return {"type": kind, "timestamp": time, "data": data}


def copilot():
    old, new = (event("assistant.message", t, messageId=t, content="Hi") for t in (EARLY, LATE))
    heads = [
        event("session.start", sessionId=session, producer="copilot-agent", startTime=time)
        for session, time in (("old", EARLY), ("new", FORKED))
    ]
    return [heads[0], old], [heads[1], old, new]


FORKS = {
    "codex": codex(),
    "codex without turn ids": codex(has_ids=False),
    "codex without reasoning": codex(keeps=lambda r: r["payload"].get("type") != "reasoning"),
    "claude": claude(),
    "claude with a gateway's ids": claude(id="m"),
    "claude resumed": claude_resumed(),
    "qwen": qwen(),
    "pi": pi(),
    "opencode": opencode(),
    "gemini": gemini(),
    "copilot": copilot(),
}


@pytest.mark.parametrize("order", ["pf", "fp", "ffpp"])
@pytest.mark.parametrize("agent", FORKS)
def test_a_forks_copy_counts_once_and_in_its_parent(audit, workspace, agent, order):
    for number, which in enumerate(order):
        (workspace / f"{number}{which}").write_text(lines(*FORKS[agent][which == "f"]))
    rows, found = audit(workspace)
    assert (sorted(row["file"][-1] for row in rows), losses(found)) == (["f", "p"], [])
    assert len({row["session"] for row in rows}) == 2
    assert not any(row["subagent"] for row in rows)


@pytest.mark.parametrize("agent", FORKS)
def test_without_its_parent_a_copy_is_still_judged_once(audit, workspace, agent):
    for name in "ab":
        (workspace / name).write_text(lines(*FORKS[agent][1]))
    rows, _ = audit(workspace)
    names_parent = agent not in ("claude resumed", "opencode", "gemini", "copilot")
    assert (len(rows), len({row["session"] for row in rows})) == (2, 1 + names_parent)


def test_a_fork_in_opencodes_database(audit, workspace):
    with closing(sqlite3.connect(workspace / "opencode.db")) as store, store:
        store.executescript(
            "CREATE TABLE session (id, parent_id, time_created);"
            "CREATE TABLE message (id, session_id, data); CREATE TABLE part (message_id, data);"
            "INSERT INTO session VALUES ('old', NULL, 10), ('new', NULL, 20)"
        )
        for own, (session, time) in enumerate([("new", 11), ("new", 21), ("old", 11)]):
            info = json.dumps({"role": "assistant", "time": {"created": time}})
            store.execute("INSERT INTO message VALUES (?, ?, ?)", (own, session, info))
            store.execute("INSERT INTO part VALUES (?, '{}')", (own,))
    assert [(row["session"], row["id"]) for row in audit(workspace)[0]] == [
        ("new", "1"),
        ("old", "2"),
    ]


def test_codex_logs_that_were_joined_keep_their_sessions(audit):
    parent, fork = codex()
    assert [row["session"] for row in audit(lines(*parent, *fork))[0]] == [uuid7(1), uuid7(3)]


def test_codex_events_make_responses_only_where_there_are_no_items(audit):
    call = f"call_{mixed(24)}"
    events = [
        {"type": "task_started", "turn_id": uuid7(5)},
        {"type": "agent_reasoning"},
        {"type": "agent_message", "message": "Done."},
        {"type": "exec_command_end", "call_id": call},
        {"type": "token_count"},
        {"type": "item_completed", "item": {"type": "AgentMessage", "content": "Done."}},
    ]
    rows, _ = audit(lines(*codex()[0], *(rollout("event_msg", **each) for each in events)))
    assert [(row["line"], bool(row["evidence"])) for row in rows] == [
        (4, True),
        (8, True),
        (12, False),
    ]


def test_qwen_is_found_though_it_begins_as_claude_code_does(audit):
    head = {"parentUuid": None, "sessionId": "old", "type": "system"}
    rows, found = audit(lines(head, qwen_record("1", model="qwen3")))
    assert ([(r["format"], r["claimed"]) for r in rows], losses(found)) == (
        [("qwen-code", "qwen3")],
        [],
    )
    rows, _ = audit({"sessionId": "s", "projectHash": "p", "messages": [{"type": "qwen"}]})
    assert [row["format"] for row in rows] == ["qwen-code"]


def test_a_qwen_subagents_calls_belong_to_its_text(audit):
    own = {"isSidechain": True, "agentId": "a"}
    calls = [qwen_record(n, parts=[{"functionCall": {"id": n}}], **own) for n in "235"]
    result = qwen_record("4", type="tool_result", **own)
    rows, _ = audit(lines(qwen_record("1", agentRound=1, **own), *calls[:2], result, calls[2]))
    assert [(row["id"], row["parent"]) for row in rows] == [("1", "old"), ("5", "old")]


def test_a_borrowed_format_is_a_guess_or_a_loss(audit):
    borrowed = claude_code(model="x") | {"model": "glm-5", "message": {"content": "Hi"}}
    rows, _ = audit(lines(borrowed))
    assert [(row["format"], row["claimed"]) for row in rows] == [("generic", "glm-5")]
    rows, found = audit(lines(claude_code(), borrowed))
    assert (len(rows), losses(found)) == (1, ["a record of an unknown shape"])
    rows, found = audit({"sessionId": "s", "projectHash": "p", "messages": [{"type": "muse"}]})
    assert (rows, losses(found)) == ([], ["a record of an unknown type (muse)"])


def test_copilots_chunks_subagents_and_late_names(audit):
    rows, _ = audit(
        lines(
            event("session.start", sessionId="s", producer="copilot-agent", selectedModel="auto"),
            event("assistant.message", messageId="1", apiCallId="a", content="Hm"),
            event(
                "assistant.message",
                messageId="2",
                apiCallId="a",
                toolRequests=[{"toolCallId": "t"}],
            ),
            event("assistant.message", messageId="3", content="Hi", parentToolCallId="t"),
            event("tool.execution_complete", toolCallId="t", model="gpt-5.5"),
            event("session.model_change", newModel="gpt-5"),
            event("assistant.message", messageId="4", apiCallId="b", content="Done"),
        )
    )
    assert sorted((row["id"], row["session"], row["claimed"]) for row in rows) == [
        ("1", "s", "gpt-5.5"),
        ("3", "s/t", None),
        ("4", "s", "gpt-5"),
    ]


def test_an_unknown_stream_of_events(audit):
    call = {"model": "m", "toolCallId": f"call_{mixed(24)}"}
    events = [
        event("session.start", sessionId="s"),
        event("session.info"),
        event("user.message", content="Hi"),
        event("assistant.reasoning", content="Hm", model="m"),
        event("assistant.message", content="", calls=[call]),
        event("job.launched", **call),
        event("tool.execution_complete", **call),
        event("job.ended", **call),
        event("text_delta", delta="Do", model="m"),
        event("text_delta", delta="ne", model="m"),
        event("assistant.message", content="Done"),
        event("billed", model="m", usage={"output_tokens": 2}),
    ]
    chained = (
        each | {"id": f"e{n + 1}", "parentId": (n and f"e{n}") or None}
        for n, each in enumerate(events)
    )
    rows, _ = audit(lines(*chained))
    assert summary(rows) == {("generic", "s", False): 2}


def test_codex_events_show_a_response_that_only_calls_tools_by_its_tokens(audit):
    def counted(total, output=5):
        last = {"output_tokens": output}
        info = {"total_token_usage": {"output_tokens": total}, "last_token_usage": last}
        return {"type": "token_count", "info": info}

    def log(*events):
        return lines(*codex()[0][:2], *(rollout("event_msg", **each) for each in events))

    ran = [{"type": "exec_command_end", "call_id": f"call_{mixed(24)}"} for _ in range(3)]
    said = {"type": "agent_message", "message": "Done."}
    steps = ran[0], counted(5), ran[1], counted(5), counted(10), ran[2], counted(11, 0)
    rows, found = audit(log(*steps, said, counted(16)))
    assert ([row["line"] for row in rows], found.notes.doubts) == ([3, 7, 10], {})
    rows, found = audit(log(*ran, said))
    assert (len(rows), list(found.notes.doubts)) == (2, [JOINED_CALLS])


def through_a_gateway(own, *prompt_tokens):
    """A call for each count of the prompt, each with its result, and then an answer."""
    result = {"type": "user", "sessionId": "s1", "message": {"content": [{"type": "tool_result"}]}}
    calls = [{"type": "tool_use", "id": f"toolu_01{mixed(22)}"} for _ in prompt_tokens]
    blocks = [*calls, {"type": "text", "text": mixed(9)}]
    for block, tokens in zip(blocks, (*prompt_tokens, 0), strict=True):
        record = claude_code(uuid=str(uuid.uuid4()))
        record["message"] |= {"id": own, "content": [block], "usage": {"input_tokens": tokens}}
        yield from (record, result)


@pytest.mark.parametrize("own", ["m", "msg_" + "0" * 24])
def test_responses_that_share_a_gateways_id_are_told_apart(audit, workspace, own):
    for name in "ab":
        (workspace / name).write_text(lines(*through_a_gateway(own, 9000, 9000, 9500)))
    (workspace / "copy").write_text((workspace / "a").read_text() * 2)
    rows, found = audit(workspace)
    assert ([row["line"] for row in rows], found.notes.doubts) == ([1, 5, 7] * 2, {})


@pytest.mark.parametrize("own", ["m", "msg_" + "0" * 24])
def test_without_counts_of_tokens_their_number_is_in_doubt(audit, own):
    rows, found = audit(lines(*through_a_gateway(own, 0, 0), *through_a_gateway(own, 0, 0)))
    assert (len(rows), set(found.notes.doubts)) == (5, {JOINED_CALLS, SPLIT_CALLS})
