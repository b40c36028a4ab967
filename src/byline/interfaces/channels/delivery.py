"""Sending what is in a channel's outbox, in order."""

import logging
import mimetypes
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from byline.core.conversation import timestamp
from byline.interfaces.channels import wording
from byline.interfaces.channels.adapter import Button, ChannelError, File, Outgoing, Rejected
from byline.interfaces.channels.channel import Channel, backoff, wait_for
from byline.interfaces.channels.screening import is_private_file, is_withheld
from byline.server.devices.address import public_address
from byline.server.reports.answers import answer_labels
from byline.store import Database
from byline.store.channels import outbox
from byline.store.channels.outbox import NewOutboxMessage, OutboxMessage
from byline.store.channels.state import set_state
from byline.store.sessions.approvals import find_approval

_LOOK_SECONDS = 0.5  # Another process may queue a test.
_KEPT = timedelta(days=3)

log = logging.getLogger(__name__)


async def keep_delivering(channel: Channel) -> None:
    await channel.connected.wait()
    while True:
        waiting = await channel.store.read(outbox.find, channel.name, 1, state="waiting")
        if waiting and (waiting[0].due or "") <= timestamp():
            await _deliver(channel, waiting[0])
        else:
            await wait_for(channel.queued, _LOOK_SECONDS)


async def _deliver(channel: Channel, message: OutboxMessage) -> None:
    store = channel.store
    data = await store.read(outbox.file_of, message.id) if message.path else None
    if why := await store.reading(_why_stale, channel, message):
        return await store.write(_drop, message, why)
    if await store.reading(_has_become_private, channel, message, data):
        ready = NewOutboxMessage("ready", wording.READY, session=message.session)
        return await store.write(_drop, message, "It had become private.", ready)
    buttons = await store.read(_buttons, message)
    if not await store.write(outbox.begin_attempt, message):
        return None
    async with channel.sending:
        try:
            if channel.chat and message.kind == "closed" and message.reply_to:
                with suppress(Rejected):  # The person may have deleted the question.
                    await channel.chat.remove_buttons(message.chat, message.reply_to)
            sent = await channel.sender.send(_outgoing(channel, message, data, buttons))
        except ChannelError as error:
            if str(error) != message.problem:
                log.warning("Channel %s cannot send. %s", channel.name, error)
            await store.write(_failed, message, error)
        else:
            await store.write(outbox.mark_sent, message, sent)


def _why_stale(channel: Channel, message: OutboxMessage) -> str | None:
    if message.time < timestamp(datetime.now(UTC) - _KEPT):
        return f"It could not be sent for {_KEPT.days} days."
    if message.approval:
        asked = channel.manager.queries.approvals(message.session)
        return None if any(it.id == message.approval for it in asked) else wording.NO_LONGER_OPEN
    return None


def _has_become_private(channel: Channel, message: OutboxMessage, data: bytes | None) -> bool:
    """It was checked when it was queued, but it may have waited for days."""
    if not message.session or message.position is None:
        return False
    services = channel.manager.services
    if is_withheld(services, message.session, f"{message.title}\n{message.text}"):
        return True
    return bool(message.path) and is_private_file(services, Path(message.path or ""), data or b"")


def _buttons(database: Database, message: OutboxMessage) -> tuple[Button, ...]:
    if not (message.answers and (approval := find_approval(database, message.approval or ""))):
        return ()
    return tuple(
        Button(label, f"{approval.id} {answer}")
        for answer, label in answer_labels(approval).items()
        if answer in message.answers.split()
    )


def _outgoing(
    channel: Channel, message: OutboxMessage, data: bytes | None, buttons: tuple[Button, ...]
) -> Outgoing:
    file = None
    if message.path:
        name = Path(message.path).name
        file = File(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data or b"")
    session = None if message.position is None else message.session
    address = public_address(channel.manager.services.home)
    return Outgoing(
        id=message.key,
        chat=message.chat,
        text="" if file else message.text,
        file=file,
        buttons=buttons,
        reply_to=message.reply_to,
        kind=message.kind,
        title=message.title or "Byline",
        session=session,
        link=address and address + (f"/c/{session}" if session else "/inbox"),
        time=message.time,
    )


def _failed(database: Database, message: OutboxMessage, error: ChannelError) -> None:
    with database.write() as connection:
        set_state(connection, message.channel, send_problem=str(error))
        if isinstance(error, Rejected) or message.kind == "test":
            # A question with a part missing must not get its buttons.
            outbox.drop(connection, message, str(error), whole=bool(message.approval))
            if message.chat and message.position is not None:
                lost = "A message could not be sent here. It is on Byline's page."
                notice = NewOutboxMessage("notice", lost, session=message.session)
                outbox.add(connection, message.channel, [notice])
        else:
            wait = timedelta(seconds=backoff(message.attempts + 1, error.retry_after))
            due = timestamp(datetime.now(UTC) + wait)
            outbox.set_fields(connection, message.id, due=due, problem=str(error))


def _drop(database: Database, message: OutboxMessage, why: str, *instead: NewOutboxMessage) -> None:
    with database.write() as connection:
        if outbox.drop(connection, message, why, whole=True):
            outbox.add(connection, message.channel, instead)
