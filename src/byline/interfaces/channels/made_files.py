"""The files that go with an answer: those that the agent made, and that the answer names."""

import asyncio
import hashlib
import re
from pathlib import Path, PurePath
from urllib.parse import unquote

from byline.agent.runtime import privacy_guard_for
from byline.core.errors import BylineError, describe
from byline.core.text import visible
from byline.interfaces.channels.channel import Channel
from byline.interfaces.channels.screening import is_private_file
from byline.sandbox.files import read_file
from byline.server.services import Services
from byline.server.sessions.diff import SessionChanges
from byline.store.channels import outbox
from byline.store.channels.outbox import NewOutboxMessage
from byline.store.sessions.records import SessionInfo

_MOST_FILES = 10


async def files_for(
    channel: Channel, info: SessionInfo, answer: str, limit: int
) -> list[NewOutboxMessage]:
    """One that the chat already has is left out. Of one that cannot go, there is a notice."""
    services, messages = channel.manager.services, []
    chat = (await channel.state()).chat
    try:
        names = await channel.store.reading(_named, services, info, answer)
    except (BylineError, OSError) as error:  # The answer goes all the same.
        return [NewOutboxMessage("notice", f"No file could be sent. {describe(error)}")]
    for name in names[:_MOST_FILES]:
        try:
            path, data = await _read(services, info, name)
            if not data or len(data) > limit:
                raise BylineError(f"It is over {limit // 10**6} MB." if data else "It is empty.")
        except (BylineError, OSError) as error:
            why = f"{visible(name)} was not sent. {describe(error)}"
            messages.append(NewOutboxMessage("notice", why))
            continue
        digest = hashlib.sha256(data).hexdigest()
        same = {"chat": chat, "session": info.id, "path": str(path), "digest": digest}
        earlier = await channel.store.read(outbox.find, channel.name, 100, **same)
        if all(it.state == "dropped" for it in earlier):
            messages.append(
                NewOutboxMessage("file", name, path=str(path), digest=digest, data=data)
            )
    if left := len(names[_MOST_FILES:]):
        messages.append(NewOutboxMessage("notice", f"More files, on Byline's page: {left}."))
    return messages


def _named(services: Services, info: SessionInfo, answer: str) -> list[str]:
    changes = SessionChanges(services, info).diff("all", longest=0)
    made = [it.path for it in changes.files if it.status != "deleted"] + changes.not_covered
    text = f"{answer}\n{unquote(answer)}"  # A link spells a space as %20.
    return [
        path
        for path in dict.fromkeys(made)
        if re.search(rf"(?<![\w.-]){re.escape(PurePath(path).name)}(?![\w-]|\.\w)", text)
        and not Path(info.workspace, path).is_dir()
    ]


async def _read(services: Services, info: SessionInfo, name: str) -> tuple[Path, bytes]:
    """As the session's own tools could."""
    store, workspace = services.store, Path(info.workspace)
    facts = services.home, store.database, services.settings(), workspace
    guard = await store.reading(privacy_guard_for, *facts, False, lambda _: None)
    path = guard.boundary.locate(name)
    claim = await guard.claim(path)  # A private command may be writing it just now.
    try:
        is_private = await store.reading(guard.is_private, path)
        data = b"" if is_private else await asyncio.to_thread(read_file, workspace, path)
    finally:
        await claim.release()
    if is_private or await store.reading(is_private_file, services, path, data):
        raise BylineError("It is private.")
    return path, data
