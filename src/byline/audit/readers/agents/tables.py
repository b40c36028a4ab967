"""Agents that keep sessions in SQLite: Crush, Zed, and opencode's newer table."""

import io
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from byline.audit.databases import Tables, parsed
from byline.audit.readers.agents.messages import take
from byline.audit.readers.agents.transcript import Transcript, at
from byline.audit.response import Response
from byline.audit.sources import DAMAGE, MOST_IN_MEMORY, open_zstd
from byline.llm.providers.wire import Json, obj, objects, text

Rows = Iterator[tuple[int, Json]]
_ZED_BLOCKS = {"Thinking": "reasoning", "ToolUse": "tool_use", "Text": "text"}


def sessions_of(tables: Tables, sessions: str, messages: str) -> Iterator[tuple[Json, Rows]]:
    """Each session's row, with its messages in the order in which they were written."""
    known = {row.get("id"): row for row in tables.rows(sessions)}
    cursor = tables.run(f"SELECT rowid, * FROM {messages} ORDER BY session_id, rowid")
    names = [column[0] for column in cursor.description][1:]
    rows = ((row[0], dict(zip(names, map(parsed, row[1:]), strict=True))) for row in cursor)
    for session, own in groupby(rows, lambda row: row[1]["session_id"]):
        yield known.get(session, {"id": session}), own


def blocks_of(tables: Tables, row: int, content: Any) -> list[Json]:
    if not isinstance(content, list):
        tables.notes.skip(tables.name, "a message that is not JSON", row)
    return objects(content)


def read_crush(tables: Tables) -> Iterator[Response]:
    for session, rows in sessions_of(tables, "sessions", "messages"):
        transcript = Transcript(session["id"], session.get("parent_session_id"))
        for number, row in rows:
            blocks = [
                {**obj(part.get("data")), "type": part.get("type")}
                for part in blocks_of(tables, number, row["parts"])
                if part.get("type") != "finish"  # All that a request that failed leaves.
            ]
            message = {"role": row["role"], "id": row.get("id"), "content": blocks}
            take(transcript, number, message, row["model"], row.get("created_at"))
            transcript.end()
        yield from transcript


def read_session_messages(tables: Tables) -> Iterator[Response]:
    """Of opencode and Kilo's CLI. A session that is in their older tables too is read there."""
    if not (
        tables.has("session_message", "session_id", "type", "data") and tables.has("session", "id")
    ):
        return
    older = {session for (session,) in tables.run("SELECT DISTINCT session_id FROM message")}
    for session, rows in sessions_of(tables, "session", "session_message"):
        transcript = Transcript(session["id"], session.get("parent_id"))
        for number, row in () if session["id"] in older else rows:
            if row["type"] == "assistant":
                blocks = blocks_of(tables, number, at(row, "data.content"))
                said = [b if b.get("type") == "tool" else b | {"id": None} for b in blocks]
                message = {"role": "assistant", "id": row.get("id"), "content": said}
                take(transcript, number, message, at(row, "data.model.id"), row.get("time_created"))
                transcript.end()
        yield from transcript


def read_zed(tables: Tables) -> Iterator[Response]:
    for number, row in enumerate(tables.rows("threads"), 1):
        thread = obj(_unpacked(row["data"]) if row["data_type"] == "zstd" else row["data"])
        if "messages" not in thread:
            tables.notes.skip(tables.name, "a thread of Zed's that is not understood", number)
        transcript = Transcript(row.get("id"), row.get("parent_id"), at(thread, "model.model"))
        for message in objects(thread.get("messages")):
            take(transcript, number, _zed_message(message), None, row.get("updated_at"))
            transcript.end()
        yield from transcript


def _zed_message(message: Json) -> Json:
    if not (agent := obj(message.get("Agent"))):  # A user's, or in the older form.
        calls = [call | {"type": "tool_use"} for call in objects(message.get("tool_uses"))]
        return {"role": message.get("role"), "content": objects(message.get("segments")) + calls}
    blocks = [
        {"type": "redacted_thinking", "data": text(value)}
        if kind == "RedactedThinking"
        else {**obj(value), "type": _ZED_BLOCKS.get(kind)}
        for block in objects(agent.get("content"))
        for kind, value in block.items()
    ]
    return {**agent, "role": "assistant", "content": blocks}


def _unpacked(data: Any) -> Any:
    try:
        with open_zstd(io.BytesIO(data)) as stream:
            return parsed(stream.read(MOST_IN_MEMORY))
    except (*DAMAGE, TypeError):
        return None
