"""Cursor: the editor's database, the CLI's store of one chat, and the transcripts of both."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from byline.audit.databases import Tables, parsed
from byline.audit.log import Log
from byline.audit.notes import SPLIT_CALLS
from byline.audit.readers.agents.transcript import Transcript, at, stem, take_call, take_message
from byline.audit.response import Response
from byline.audit.sources import Unreadable
from byline.llm.providers.wire import Json, obj, objects, text

_USER = 1
# The editor's other table holds its sign-in, and is never read.
_CHATS = "SELECT rowid, key, value FROM cursorDiskKV WHERE key GLOB 'composerData:*'"
_BUBBLE = "SELECT rowid, value FROM cursorDiskKV WHERE key = ?"


def read_editor(tables: Tables) -> Iterator[Response]:
    for row, key, value in tables.run(_CHATS):
        if not isinstance(chat := parsed(value), dict):
            if value:
                tables.notes.skip(tables.name, "a chat that is not JSON", row)
            continue
        session = key.partition(":")[2]
        parent = at(chat, "subagentInfo.parentComposerId")
        transcript = Transcript(session, parent, at(chat, "modelConfig.modelName"))
        _take_bubbles(tables, transcript, _bubbles(tables, row, session, chat))
        yield from transcript


def _bubbles(tables: Tables, row: int, session: str, chat: Json) -> Iterator[tuple[int, Json]]:
    yield from ((row, bubble) for bubble in objects(chat.get("conversation")))
    for header in objects(chat.get("fullConversationHeadersOnly")):
        found = tables.run(_BUBBLE, (f"bubbleId:{session}:{header.get('bubbleId')}",)).fetchone()
        if found and isinstance(bubble := parsed(found[1]), dict):
            yield found[0], bubble
        else:
            tables.notes.skip(tables.name, "a message that its chat lists, but is missing", row)


def _take_bubbles(
    tables: Tables, transcript: Transcript, bubbles: Iterator[tuple[int, Json]]
) -> None:
    """Reasoning, text and each call get a bubble. A call ends a response, but for its fellows."""
    asked = None
    last_call: Json = {}
    for row, bubble in bubbles:
        model = at(bubble, "modelInfo.modelName")
        call, thought = obj(bubble.get("toolFormerData")), obj(bubble.get("thinking"))
        call = call if call.get("name") or call.get("toolCallId") else {}
        if bubble.get("type") == _USER:
            transcript.end()
            asked, last_call = model, {}
        elif call or thought or bubble.get("text"):
            batch, last_batch = call.get("modelCallId"), last_call.get("modelCallId")
            if last_call and not (batch and batch == last_batch):
                transcript.end()
                if call and not (batch and last_batch):
                    tables.notes.doubt(tables.name, SPLIT_CALLS, row)
            last_call = call
            time = bubble.get("createdAt")
            marks = transcript.add(row, model or asked, time, bubble.get("bubbleId")).marks
            take_call(marks, call.get("toolCallId"))
            marks.take_parts({**thought, "type": "reasoning"})


def read_store(tables: Tables) -> Iterator[Response]:
    """Messages are JSON. The other blobs, which link them, are Protocol Buffers."""
    about: Any = None
    with suppress(ValueError, TypeError):
        (written,) = tables.run("SELECT value FROM meta WHERE key = '0'").fetchone()
        about = parsed(bytes.fromhex(written))
    parent = at(about, "subagentInfo.parentAgentId")
    transcript = Transcript(at(about, "agentId"), parent, at(about, "lastUsedModel"))
    roles = set()
    for row, blob in enumerate(tables.rows("blobs"), 1):
        message = obj(blob["data"])
        roles.add(role := text(message.get("role")))
        if role == "assistant" and message.get("content"):
            holders = (message, *objects(message["content"]))
            names = (at(holder, "providerOptions.cursor.modelName") for holder in holders)
            take_message(transcript.add(row, next(filter(None, names), None)).marks, message)
            transcript.end()
    if roles == {""}:
        raise Unreadable("it is a chat of Cursor's CLI, with messages in a form not understood")
    yield from transcript


def is_transcript(name: str, record: Json) -> bool:
    return {"role", "message"} <= record.keys() and "agent-transcripts" in PurePath(name).parts


def read_transcript(log: Log) -> Iterator[Response]:
    """Tools' results are left out of these, so each line of the model's is a response."""
    folder = PurePath(log.name).parent
    parent = folder.parent.name if folder.name == "subagents" else None
    transcript = Transcript(stem(log.name), parent)
    for line, record in log.objects():
        if record.get("role") == "assistant" and at(record, "message.content"):
            model = record.get("model") or at(record, "message.model")
            take_message(transcript.add(line, model).marks, obj(record["message"]))
            transcript.end()
    yield from transcript
