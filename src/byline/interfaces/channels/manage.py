"""Listing, adding, pairing, testing and removing channels, for the command and the page."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from byline.core.config import Home, load_settings
from byline.core.config.channels import ChannelSettings, checked_channel
from byline.core.config.load import change_settings
from byline.core.config.shape import WrongSetting
from byline.core.errors import BylineError, NotFound, UsageError, did_you_mean
from byline.core.text import NAME_RULE, is_valid_name
from byline.interfaces.channels import adapters, pairing, wording
from byline.interfaces.channels.adapter import AdapterContext, Outgoing
from byline.interfaces.channels.matrix import forget_device
from byline.interfaces.channels.secrets import ChannelSecrets, channel_vault, read_secrets
from byline.interfaces.channels.webhook import new_secret
from byline.llm.routing import resolve
from byline.sandbox.boundary import Boundary
from byline.store import Database
from byline.store.channels import outbox, state
from byline.store.channels.outbox import NewOutboxMessage
from byline.store.db.async_store import AsyncStore

Health = Literal["stopped", "failing", "connecting", "unpaired", "connected", "ready"]

_PATIENCE_SECONDS = 40
_LABELS = {"url": "address", "user": "account"}


class ChannelStatus(Struct, frozen=True):
    """A row of `byline channels`. It holds no secret."""

    name: str
    kind: str
    state: Health
    problem: str | None
    notify: tuple[str, ...]
    two_way: bool
    bot: str | None
    person: str | None
    pairing: bool  # A code is waiting to be used.
    waiting: int  # Messages in the outbox.
    delivered: str | None  # When it last took one.
    unsigned: bool  # A webhook with no secret.


class SentMessage(Struct, frozen=True):
    """A row of `byline channels sent`."""

    time: str
    kind: str
    session: str | None
    title: str
    text: str
    path: str | None
    arrived: bool  # The service said that it took it. If not, it may have all the same.
    tries: int


class PairingCode(Struct, frozen=True):
    """What the user sends to the bot."""

    code: str
    bot: str
    link: str
    minutes: int = pairing.MINUTES


def list_channels(database: Database, home: Home, is_served: bool) -> list[ChannelStatus]:
    """`is_served` says whether the daemon is running, here and below."""
    channels = load_settings(home.config).channels
    return [_status(database, home, *it, is_served) for it in channels.items()]


async def add(
    home: Home, store: AsyncStore, name: str, written: dict[str, Any], secrets: ChannelSecrets
) -> str | None:
    """It replaces one of the same name. Returns a webhook's secret, if that was made here.

    A bot signs in first, so that nothing is stored if it cannot.
    """
    name = name.strip().lower()
    written = {key: it for key, it in written.items() if it or key == "notify"}
    settings = _checked(home, name, written)
    if not (settings.is_two_way or secrets.url):
        raise UsageError("Give the address.")
    made = new_secret() if settings.kind == "webhook" and not secrets.secret else None
    secrets = msgspec.structs.replace(secrets, secret=made or secrets.secret)
    context = adapters.context_for(home, store, name, settings, secrets)
    if not settings.is_two_way:
        await adapters.sender(context).aclose()
        await store.write(state.register, name, settings.kind)
    elif settings.kind != "matrix" or name not in load_settings(home.config).channels:
        await _sign_in(context, store)  # Not with keys that the daemon may have open.
    channel_vault(home).put(name, secrets)
    table = msgspec.to_builtins(msgspec.convert(written, ChannelSettings))
    await asyncio.to_thread(change_settings, home.config, {("channels", name): table})
    await store.write(_clear_problems, name)
    return made


async def pair(home: Home, store: AsyncStore, name: str, is_served: bool) -> PairingCode:
    context = _context(home, store, name)
    if not context.settings.is_two_way:
        raise UsageError(f"{context.name} only sends, so there is nobody to pair it with.")
    if not is_served:
        await _sign_in(context, store)
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while not (known := await store.read(state.state_of, context.name)).bot:
                if known.receive_problem:
                    raise BylineError(known.receive_problem)
                await asyncio.sleep(0.1)
    except TimeoutError:
        raise BylineError(f"{context.name} has not connected yet. Try again soon.") from None
    code = await store.write(pairing.open_pairing, context.name)
    link = (known.pairing_link or "").replace("{code}", code)
    return PairingCode(code, known.bot_name or "", link)


async def send_test(home: Home, store: AsyncStore, name: str, is_served: bool) -> None:
    """Raises unless the service took a message. Whatever was waiting is tried again first."""
    context = _context(home, store, name)
    known = await store.read(state.state_of, name := context.name)
    if context.settings.is_two_way and not known.person:
        raise UsageError(known.receive_problem or f"Pair {name} first, so that it has a chat.")
    await store.write(state.register, name, context.settings.kind)
    key = await store.write(_queue_test, name)
    try:
        await (_await_test(store, name, key) if is_served else _send_now(context, store, key))
    finally:
        await store.write(_drop_test, name, key)


async def remove(home: Home, store: AsyncStore, name: str) -> None:
    name, vault = name.lower(), channel_vault(home)
    if name not in vault.names():
        _settings(home, name)
    await asyncio.to_thread(change_settings, home.config, {("channels", name): None})
    vault.remove(name, missing_ok=True)
    await store.write(state.remove, name)
    forget_device(home, name)


def sent(database: Database, home: Home, name: str, limit: int) -> list[SentMessage]:
    """The newest first. A channel that has been removed keeps its record."""
    if not (found := outbox.tried(database, name.lower(), limit)):
        _settings(home, name.lower())
    return [
        SentMessage(
            it.tried or it.time,
            it.kind,
            it.session,
            it.title,
            it.text,
            it.path,
            arrived=it.state in ("sent", "asked"),
            tries=it.attempts,
        )
        for it in found
    ]


def _status(
    database: Database, home: Home, name: str, settings: ChannelSettings, is_served: bool
) -> ChannelStatus:
    known, is_unsigned = state.state_of(database, name), False
    problem = known.receive_problem or known.send_problem
    if settings.kind == "webhook" and not settings.secret_env:
        with suppress(BylineError):
            is_unsigned = not read_secrets(home, name, settings).secret
    health: Health
    if not is_served:
        health = "stopped"
    elif problem:
        health = "failing"
    elif not settings.is_two_way:
        health = "ready"
    elif not known.listening:
        health = "connecting"
    else:
        health = "connected" if known.person else "unpaired"
    return ChannelStatus(
        name=name,
        kind=settings.kind,
        state=health,
        problem=problem,
        notify=settings.notify,
        two_way=settings.is_two_way,
        bot=known.bot_name,
        person=known.person and (known.person_name or known.person),
        pairing=pairing.is_open(known),
        waiting=outbox.count_waiting(database, name),
        delivered=known.delivered,
        unsigned=is_unsigned,
    )


def _checked(home: Home, name: str, written: dict[str, Any]) -> ChannelSettings:
    if not is_valid_name(name):
        raise UsageError(f"A channel's name has {NAME_RULE}.")
    try:
        given = msgspec.convert(written, ChannelSettings)
    except msgspec.ValidationError:
        raise UsageError(
            "A channel is ntfy, webhook, telegram or matrix, and is told of any of result, failure "
            "and approval."
        ) from None
    try:
        settings = checked_channel(("channels", "new"), given, home.root)
    except WrongSetting as error:
        setting, _, words = str(error).removeprefix("channels.new").lstrip(".").partition(" ")
        raise UsageError(f"The {_LABELS.get(setting, setting)} {words}") from None
    if settings.model:
        resolve(settings.model, load_settings(home.config))
    if settings.workspace:
        Boundary.around(Path(settings.workspace), home)
    return settings


def _settings(home: Home, name: str) -> ChannelSettings:
    if name not in (channels := load_settings(home.config).channels):
        raise NotFound(f"There is no channel {name[:64]!r}.{did_you_mean(name, channels)}")
    return channels[name]


def _context(home: Home, store: AsyncStore, name: str) -> AdapterContext:
    settings = _settings(home, name := name.lower())
    return adapters.context_for(home, store, name, settings, read_secrets(home, name, settings))


async def _sign_in(context: AdapterContext, store: AsyncStore) -> None:
    async with aclosing(adapters.chat_adapter(context)) as adapter:
        bot = await adapter.connect()
    await store.write(state.register, context.name, context.settings.kind)
    await store.write(state.set_bot, context.name, bot.id, bot.name, bot.pairing_link)


def _clear_problems(database: Database, name: str) -> None:
    with database.write() as connection:
        state.set_state(connection, name, send_problem=None)
        outbox.retry_now(connection, name)


def _queue_test(database: Database, name: str) -> str:
    _clear_problems(database, name)
    with database.write() as connection:
        return outbox.add(connection, name, [NewOutboxMessage("test", wording.TEST)])[0]


def _drop_test(database: Database, name: str, key: str) -> None:
    """One that has failed must not arrive hours later."""
    for message in outbox.find(database, name, key=key, state="waiting"):
        with database.write() as connection:
            outbox.drop(connection, message, "The test failed.", whole=False)


async def _await_test(store: AsyncStore, name: str, key: str) -> None:
    for tick in range(_PATIENCE_SECONDS * 10):
        known = await store.read(state.state_of, name)
        (message,) = await store.read(outbox.find, name, key=key)
        if message.state == "sent":
            return
        # A channel that cannot receive may still send, so it is given a moment.
        stuck = known.receive_problem if tick > 30 and not message.tried else None
        if problem := message.problem or known.send_problem or stuck:
            raise BylineError(problem)
        await asyncio.sleep(0.1)
    raise BylineError(f"The server took no message in {_PATIENCE_SECONDS} s.")


async def _send_now(context: AdapterContext, store: AsyncStore, key: str) -> None:
    (message,) = await store.read(outbox.find, context.name, key=key)
    chat = adapters.chat_adapter(context) if context.settings.is_two_way else None
    async with aclosing(chat or adapters.sender(context)) as sender:
        if chat:
            await chat.connect()
        await store.write(outbox.begin_attempt, message)
        test = Outgoing(
            id=key, chat=message.chat, text=message.text, kind="test", time=message.time
        )
        try:
            sent = await sender.send(test)
        except BylineError as error:
            await store.write(state.change_state, context.name, send_problem=str(error))
            raise
    await store.write(outbox.mark_sent, message, sent)
