"""Turning the inbox's notifications into a channel's messages."""

import asyncio
import logging

from msgspec.structs import replace

from byline.agent import transcript
from byline.agent.entries import AssistantMessage
from byline.agent.session import load_entries
from byline.core.errors import BylineError, NotFound, describe
from byline.interfaces.channels import wording
from byline.interfaces.channels.channel import Channel
from byline.interfaces.channels.made_files import files_for
from byline.interfaces.channels.screening import is_withheld, names_private_file
from byline.interfaces.channels.text import split
from byline.server import turn_state
from byline.server.reports.bylines import bylines
from byline.server.sessions.manager import SessionManager
from byline.store import Database
from byline.store.channels import inbox, outbox
from byline.store.channels.outbox import NewOutboxMessage, OutboxMessage
from byline.store.channels.state import ChannelState, set_state, state_in
from byline.store.sessions.approvals import decision_on, find_approval
from byline.store.sessions.notifications import Notification, notifications_after
from byline.store.sessions.records import SessionInfo

_TICK_SECONDS = 0.25

log = logging.getLogger(__name__)


async def keep_announcing(channel: Channel) -> None:
    while True:
        state, new, asked = await channel.store.read(_news, channel.name)
        for question in asked:  # First, so that an answer is told of before what came of it.
            await _close_if_settled(channel, question)
        for notification in new:
            messages = []
            if await _is_wanted(channel, state, notification):
                messages = await _messages(channel, notification)
            await channel.store.write(_queue, state, notification, messages)
            channel.queued.set()
        await asyncio.sleep(_TICK_SECONDS)


def _news(
    database: Database, name: str
) -> tuple[ChannelState, list[Notification], list[OutboxMessage]]:
    with database.read() as connection:
        state = state_in(connection, name)
    new = [] if state.notified is None else notifications_after(database, state.notified)
    return state, new, outbox.find(database, name, state="asked")


def _queue(
    database: Database, then: ChannelState, about: Notification, messages: list[NewOutboxMessage]
) -> None:
    """With the channel's place among the notifications, so that each is queued once."""
    with database.write() as connection:
        now = state_in(connection, then.name)
        if now.notified is not None and now.notified < about.id:
            set_state(connection, then.name, notified=about.id)
            if now.chat == then.chat:
                outbox.add(connection, then.name, messages)


async def _is_wanted(channel: Channel, state: ChannelState, about: Notification) -> bool:
    """What was asked for in a chat is answered there, and nowhere else."""
    if channel.chat and not state.person:
        return False
    if about.origin == "channel":
        asker = await channel.store.read(inbox.last_to_write, about.session, about.time)
        return asker == channel.name
    return about.kind in channel.settings.notify


async def _messages(channel: Channel, about: Notification) -> list[NewOutboxMessage]:
    ready = [NewOutboxMessage("ready", wording.READY, session=about.session)]
    if about.private:
        return ready
    try:
        messages = await _disclosing(channel, about)
    except NotFound:  # The session has been deleted.
        return []
    except (BylineError, OSError) as error:  # One damaged session must not stop the channel.
        log.warning("Channel %s cannot tell of a result. %s", channel.name, describe(error))
        return ready
    facts = {"session": about.session, "position": about.position, "notification": about.id}
    return ready if messages is None else [replace(it, **facts) for it in messages]


async def _disclosing(channel: Channel, about: Notification) -> list[NewOutboxMessage] | None:
    """None if it must be withheld."""
    assert about.kind != "warning"  # No channel can ask for those.
    manager, chat, answers = channel.manager, channel.chat, None
    info = await manager.find(about.session)
    if about.approval:
        asked = await channel.store.reading(manager.queries.approvals, info.id)
        if not (approval := next((it for it in asked if it.id == about.approval), None)):
            return []
        text, offered = wording.question(approval, is_two_way=bool(chat))
        answers = " ".join(offered) or None
    else:
        text = await channel.store.reading(_report, manager, info, about)
    whole = f"{about.title}\n{about.text}\n{text}"  # Before it is split or escaped.
    if await channel.store.reading(is_withheld, manager.services, info.id, whole):
        return None
    is_failure = about.kind == "failure"
    if is_failure and await channel.store.reading(names_private_file, manager.services, about.text):
        return None
    if not chat:
        return [NewOutboxMessage(about.kind, text, about.title, approval=about.approval)]
    is_current = about.origin == "channel" and (await channel.state()).session == info.id
    heading = "" if is_current or not about.title else f"{about.title}\n\n"
    *first, last = (
        NewOutboxMessage(about.kind, part, approval=about.approval)
        for part in split(heading + text, chat.max_text)
    )
    files = await files_for(channel, info, text, chat.max_file) if about.kind == "result" else []
    return [*first, replace(last, answers=answers), *files]


def _report(manager: SessionManager, info: SessionInfo, about: Notification) -> str:
    """How a turn ended, with its byline. A turn that was steered can have several answers."""
    entries = load_entries(manager.store.database, info.id, 0, about.position)
    said = [
        it.message.text.strip()
        for it in transcript.turn(entries)
        if type(it) is AssistantMessage and not it.message.calls
    ]
    ending = f"Failed: {about.text}" if about.kind == "failure" else about.text.strip()
    paragraphs = [*said, ending] if ending not in said else said
    text = "\n\n".join(filter(None, paragraphs)) or "Finished, with no answer in words."
    starts = turn_state.starts(entries)
    receipts = manager.queries.turn(info, starts[-1]).bylines if starts else []
    return "\n\n".join(filter(None, (text, "\n".join(bylines(receipts)))))


async def _close_if_settled(channel: Channel, question: OutboxMessage) -> None:
    asked = await channel.store.reading(channel.manager.queries.approvals, question.session)
    if all(it.id != question.approval for it in asked):
        services, session = channel.manager.services, question.session or ""
        is_private = await channel.store.reading(is_withheld, services, session)
        await channel.store.write(_close, question, is_private)
        channel.queued.set()


def _close(database: Database, question: OutboxMessage, is_private: bool) -> None:
    approval = question.approval or ""
    decision = None if is_private else decision_on(database, approval)
    words = wording.outcome(find_approval(database, approval), decision)
    notice = NewOutboxMessage("closed", words, session=question.session, reply_to=question.message)
    with database.write() as connection:
        if outbox.close_question(connection, question):
            outbox.add(connection, question.channel, [notice])
