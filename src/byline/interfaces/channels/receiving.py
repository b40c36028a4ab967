"""Reading a two-way channel into the store."""

import asyncio
import logging
import time

import msgspec

from byline.interfaces.channels import pairing, wording
from byline.interfaces.channels.adapter import Batch, ChannelError, ChatAdapter, Contested
from byline.interfaces.channels.channel import Channel, backoff
from byline.store import Database
from byline.store.channels import inbox, outbox
from byline.store.channels.outbox import NewOutboxMessage
from byline.store.channels.state import set_bot, set_state, state_in

_POLL_SECONDS = 25
_MOST_DOUBLINGS = 6  # Of the wait after a failure, so half a minute.
# Two readers take turns, so one poll that succeeds does not show that the other has gone.
_CONTESTED_SECONDS = 120

log = logging.getLogger(__name__)


async def keep_receiving(channel: Channel, adapter: ChatAdapter) -> None:
    failures, is_fresh, doubted_until = 0, True, 0.0
    while True:
        try:
            if is_fresh:
                bot = await adapter.connect()
                await channel.store.write(set_bot, channel.name, bot.id, bot.name, bot.pairing_link)
                channel.connected.set()
            state = await channel.state()
            batch = await adapter.receive(state.cursor, 0 if is_fresh else _POLL_SECONDS)
        except ChannelError as error:
            failures, is_fresh = failures + 1, True
            if isinstance(error, Contested):
                doubted_until = time.monotonic() + _CONTESTED_SECONDS
            if (await channel.state()).receive_problem != str(error):
                log.warning("Channel %s cannot receive. %s", channel.name, error)
            await channel.change(listening=False, receive_problem=str(error))
            await asyncio.sleep(backoff(min(failures, _MOST_DOUBLINGS), error.retry_after))
            continue
        if batch.messages or batch.cursor != state.cursor:
            await channel.store.write(store_batch, channel.name, batch)
            channel.received.set()
            channel.queued.set()
        if time.monotonic() >= doubted_until:
            failures = failures if is_fresh else 0
            if not state.listening:
                await channel.change(listening=True, receive_problem=None)
        is_fresh = False


def store_batch(database: Database, name: str, batch: Batch) -> None:
    """With its cursor, in one transaction. Of a stranger's message nothing is kept."""
    with database.write() as connection:
        for message in batch.messages:
            state = state_in(connection, name)
            key = f"{state.bot} {message.id}"
            if pairing.try_code(connection, state, message):
                inbox.add(connection, name, key, None)
                outbox.add(connection, name, [NewOutboxMessage("notice", wording.PAIRED)])
            elif pairing.is_paired_person(state, message):
                inbox.add(connection, name, key, msgspec.json.encode(message).decode())
        set_state(connection, name, cursor=batch.cursor)
