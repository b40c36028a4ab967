"""What channels were sent. An answer may repeat anything that its conversation held before it."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from msgspec import Struct

from byline.agent.entries import UserMessage, decode
from byline.agent.exposure import holdings
from byline.agent.exposure.holdings import Holding
from byline.core.config import Settings
from byline.core.config.channels import ChannelKind
from byline.store.channels.disclosures import Disclosure, deleted_counts, disclosures, services
from byline.store.db.driver import Driver
from byline.store.sessions.exposure_index import Level
from byline.store.sessions.records import lineage
from byline.store.sessions.transcripts import timed_entries

AS_A_FILE = "a file that it was sent"
PREFIX = "channel:"

_HOW = {"approval": "a question that it was sent", "file": "a file that the agent made"}


class ChannelSighting(Struct):
    """A channel that had a file, or what was said of it, from one conversation."""

    channel: str
    exposure: Level
    how: str
    session: str
    first: str


def channels_named(driver: Driver, typed: str, settings: Settings) -> set[str]:
    """By a name or a kind. One that has been removed is known by its messages."""
    word = typed.strip().lower().removeprefix(PREFIX)
    known = [*services(driver), *((name, it.kind) for name, it in settings.channels.items())]
    # Of one whose conversations are gone too, only the name is left. It may have been of any kind.
    forgotten = {name for name, _ in deleted_counts(driver)} - {name for name, _ in known}
    known += [(name, kind) for name in forgotten for kind in get_args(ChannelKind)]
    return {name for name, kind in known if word in (name, kind)}


def by_conversation(driver: Driver) -> dict[tuple[str, str], list[Disclosure]]:
    """By channel and session."""
    found: dict[tuple[str, str], list[Disclosure]] = {}
    for it in disclosures(driver):
        found.setdefault((it.channel, it.session), []).append(it)
    return found


def written_there(driver: Driver, messages: Sequence[Disclosure]) -> list[int]:
    """The positions of the user's own messages that may have come through that channel."""
    if all(it.kind != "received" for it in messages):
        return []
    stored = enumerate(entry for _, entry in timed_entries(driver, messages[0].session))
    return [at for at, entry in stored if '"origin":"channel"' in entry and _is_users(entry)]


def as_disclosed(
    held: Sequence[Holding],
    by_subagents: Sequence[Holding],
    messages: Sequence[Disclosure],
    written: Sequence[int],
) -> tuple[Holding, str] | None:
    """The surest way in which the messages had what the session held, and when first."""
    for holding in held:
        if holding.level == "shown" and {holding.first, holding.last} & set(written):
            return holding._replace(how="a message that you sent through it"), messages[0].time
    found = [
        (
            holdings.retold(holding, _HOW.get(message.kind, "an answer that it was sent")),
            message.time,
        )
        for message in messages
        # A subagent's question is asked before its report reaches the session.
        for holding in (
            *(it for it in held if it.first < message.position),
            *(by_subagents if message.kind == "approval" else ()),
        )
    ]
    return min(found, key=lambda it: holdings.rank(it[0]), default=None)


def channel_sightings(
    driver: Driver, path: Path, files: Sequence[Path], held: dict[str, list[Holding]]
) -> Iterator[ChannelSighting]:
    """`files` are those at `path` that are to be known by their bytes too."""
    if not (conversations := by_conversation(driver)):
        return
    has_files = any(it.path for messages in conversations.values() for it in messages)
    digests = set(_digests(files)) if has_files else set()
    asked = {session for (_, session), it in conversations.items() if has_question(it)}
    by_subagents: dict[str, list[Holding]] = {}
    for session in held if asked else ():
        if (root := lineage(driver, session)[0]) != session:
            by_subagents.setdefault(root, []).extend(held[session])
    for (channel, session), messages in conversations.items():
        sent = (it for it in messages if it.path)
        same = (
            it for it in sent if it.digest in digests or Path(it.path or "").is_relative_to(path)
        )
        own, others = held.get(session, []), by_subagents.get(session, [])
        if file := next(same, None):
            yield ChannelSighting(channel, "shown", AS_A_FILE, session, file.time)
        elif (own or others) and (
            found := as_disclosed(own, others, messages, written_there(driver, messages))
        ):
            yield ChannelSighting(channel, found[0].level, found[0].how, session, found[1])


def has_question(messages: Sequence[Disclosure]) -> bool:
    return any(it.kind == "approval" for it in messages)


def _is_users(stored: str) -> bool:
    try:
        return type(decode(stored)) is UserMessage
    except ValueError:
        return False


def _digests(files: Sequence[Path]) -> Iterator[str]:
    for file in files:
        with suppress(OSError), file.open("rb") as opened:
            yield hashlib.file_digest(opened, "sha256").hexdigest()
