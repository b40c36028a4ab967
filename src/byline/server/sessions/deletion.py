"""Deleting a session from every place that holds some of it."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from byline.agent.context.memory import Memory
from byline.agent.entries import (
    Entry,
    SystemPrompt,
    ToolFinished,
    UserMessage,
    decode,
    encode,
)
from byline.agent.tools.recall import notes_written
from byline.core.config import Home
from byline.core.errors import Conflict
from byline.core.system.files import write_private
from byline.sandbox.scratch import Scratch
from byline.sandbox.snapshots import Snapshots
from byline.server.sessions.manager import SessionManager
from byline.store import Database
from byline.store.sessions.erasure import erase, rewrite
from byline.store.sessions.records import SessionInfo, family_of
from byline.store.sessions.transcripts import Lease, read_transcript

_DELETED = "[From a session that has been deleted.]"


async def delete(manager: SessionManager, info: SessionInfo) -> None:
    """The store goes last, so that a deletion which is cut short can be done again."""
    services, runner = manager.services, await manager.own_runner(info)
    if runner.is_running:
        raise Conflict(f"Session {info.id} is at work. Stop it first.")
    await runner.refuse_if_led_elsewhere()
    lease = await manager.store.write(Lease, services.liveness, info.id)
    try:
        await runner.refuse_if_led_elsewhere()  # A turn may have begun meanwhile.
        await runner.close()
        await manager.store.write(_erase_everywhere, services.home, info.id)
    finally:
        await manager.store.write(lambda _: lease.release())
    manager.runners.pop(info.id, None)


def _erase_everywhere(database: Database, home: Home, session: str) -> None:
    family = family_of(database, session)
    typed = {it.words for it in _legible(database, session) if isinstance(it, UserMessage)}
    _forget_input(home.history, typed)
    Snapshots(home.snapshots).forget(family)
    for member in family:
        Scratch(home.scratch, member).erase()
    Memory(home.memory, private=True).forget_sessions(family)
    _forget_elsewhere(database, family)
    erase(database, family)


def _legible(database: Database, session: str) -> list[Entry]:
    """A damaged session can be deleted too."""
    entries = []
    for row in read_transcript(database, session):
        with suppress(ValueError):
            entries.append(decode(row.entry))
    return entries


def _forget_elsewhere(database: Database, family: Collection[str]) -> None:
    """Other sessions may have recalled some of this one, or had its notes in their prompts."""
    traces = {f"[session {it}, ": rf"(?m)^\[session {it}, .*" for it in family}
    for note in notes_written(entry for it in family for entry in _legible(database, it)):
        traces[note] = rf"\d{{4}}-\d\d-\d\d: {re.escape(note)}"
    for trace, pattern in traces.items():
        as_stored = msgspec.json.encode(trace).decode()[1:-1]
        # Reasoning that was signed over the old text would be refused. A new prompt drops it, and
        # has a running turn read its transcript again.
        rewrite(database, as_stored, partial(_blanked, pattern), repost="begun")


def _blanked(pattern: str, stored: str) -> str:
    try:
        entry = decode(stored)
    except ValueError:
        return stored
    if isinstance(entry, SystemPrompt):
        entry = replace(entry, system=re.sub(pattern, _DELETED, entry.system))
    elif isinstance(entry, ToolFinished):
        text = re.sub(pattern, _DELETED, entry.result.text)
        entry = replace(entry, result=replace(entry.result, text=text))
    return encode(entry)


def _forget_input(history: Path, typed: set[str]) -> None:
    """The file is prompt_toolkit's: a comment with the time, then each line after a +."""
    if not history.exists():
        return
    records = re.split(r"(?=\n# )", history.read_bytes().decode(errors="replace"))

    def words(record: str) -> str:
        return "\n".join(re.findall(r"(?m)^\+(.*)", record)).removeprefix("/new ").strip()

    write_private(history, "".join(it for it in records if words(it) not in typed).encode())
