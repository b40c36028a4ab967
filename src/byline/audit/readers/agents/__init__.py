"""Readers of the other coding agents' logs, which share `transcript.py`."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath

from byline.audit.databases import Tables
from byline.audit.log import Log
from byline.audit.readers.agents import (
    cline,
    cursor,
    goose,
    kimi,
    messages,
    tables,
    trajectories,
    vscode,
)
from byline.audit.response import Response
from byline.audit.sources import Source, Unreadable
from byline.llm.providers.wire import Json

Reader = Callable[[Log], Iterator[Response]]

# The format, a test of a file's name and a record, and its reader.
OF_LOGS: tuple[tuple[str, Callable[[str, Json], bool], Reader], ...] = (
    ("cline", cline.is_task, cline.read_task),
    ("cline", cline.is_session, cline.read_session),
    ("cline", cline.is_display, cline.refuse_display),
    ("cursor", cursor.is_transcript, cursor.read_transcript),
    ("vscode", vscode.recognises, vscode.read),
    ("continue", messages.is_continue, messages.read_continue),
    ("amp", messages.is_amp, messages.read_amp),
    ("droid", messages.is_droid, messages.read_droid),
    ("vibe", messages.is_vibe, messages.read_vibe),
    ("goose", goose.recognises, goose.read),
    ("kimi", kimi.recognises, kimi.read),
    ("kimi", kimi.is_context, kimi.refuse_context),
    ("atif", trajectories.is_atif, trajectories.read_atif),
    ("swe-agent", trajectories.is_swe_agent, trajectories.read_swe_agent),
    ("openhands", trajectories.is_openhands, trajectories.read_openhands),
)
# The format, its reader, and the columns that it has in each table.
_OF_TABLES: tuple[tuple[str, Callable[[Tables], Iterator[Response]], dict[str, str]], ...] = (
    ("cursor", cursor.read_editor, {"cursorDiskKV": "key value"}),
    ("cursor", cursor.read_store, {"blobs": "id data", "meta": "key value"}),
    (
        "goose",
        goose.read_tables,
        {"sessions": "id working_dir", "messages": "session_id role content_json"},
    ),
    (
        "crush",
        tables.read_crush,
        {"sessions": "id message_count", "messages": "session_id role parts model"},
    ),
    ("zed", tables.read_zed, {"threads": "summary data_type data"}),
)
_AIDER = re.compile(rb"\W*# aider chat started at ")


def read_tables(found: Tables) -> tuple[str, Iterator[Response]] | None:
    for name, read, wanted in _OF_TABLES:
        if all(found.has(table, *columns.split()) for table, columns in wanted.items()):
            return name, read(found)
    return None


def refuse_prose(source: Source) -> None:
    """Names a log that is only text, which would otherwise pass for an unrelated file."""
    path = PurePath(source.name)
    if _AIDER.match(source.head) or path.name == ".aider.chat.history.md":
        raise Unreadable("it is Aider's history, which holds no ids or signatures to judge")
    if path.suffix == ".txt" and "agent-transcripts" in path.parts:
        raise Unreadable("it is Cursor's text transcript, which holds nothing to judge")
