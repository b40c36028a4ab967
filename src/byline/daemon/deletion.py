"""Deleting a session from every place that holds some of it."""

import re
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from byline.agent.entries import Asked, Ran, decode, encode
from byline.agent.session import load_entries
from byline.daemon.host import Host
from byline.errors import Conflict
from byline.knowledge.memory import Memory
from byline.snapshots import Snapshots
from byline.store.erasure import erase, rewrite
from byline.store.sessions import SessionInfo, family_of
from byline.system.files import write_private


async def delete(host: Host, info: SessionInfo) -> None:
    """The store goes last, so that a deletion which is cut short can be done again."""
    home, room = host.facilities.home, host.own_room(info)
    if room.is_running:
        raise Conflict(f"Session {info.id} is at work. Stop it first.")
    with room.hold(info.id):
        await room.close()
        family = family_of(host.database, info.id)
        asked = (
            entry for entry in load_entries(host.database, info.id) if isinstance(entry, Asked)
        )
        _forget_input(home.history, {getattr(it.message.parts[0], "text", "") for it in asked})
        Snapshots(home.snapshots).forget(family)
        Memory(home.memory, private=True).forget_sessions(family)
        for session in family:
            rewrite(host.database, f"[session {session}, ", lambda it: _unquoted(it, family))
        erase(host.database, family)
    host.rooms.pop(info.id, None)


def _unquoted(stored: str, family: Collection[str]) -> str:
    """Another session's search of past conversations may have found some of this one."""
    entry = decode(stored)
    if not isinstance(entry, Ran) or not (entry.sources and entry.sources.quoted):
        return stored
    quote = rf"(?m)^\[session (?:{'|'.join(family)}), .*"
    text = re.sub(quote, "[From a session that has been deleted.]", entry.result.text)
    return encode(replace(entry, result=replace(entry.result, text=text)))


def _forget_input(history: Path, typed: set[str]) -> None:
    """The file is prompt_toolkit's: a comment with the time, then each line after a +."""
    if not history.exists():
        return
    records = re.split(r"(?=\n# )", history.read_bytes().decode(errors="replace"))

    def words(record: str) -> str:
        return "\n".join(re.findall(r"(?m)^\+(.*)", record)).removeprefix("/new ").strip()

    write_private(history, "".join(it for it in records if words(it) not in typed).encode())
