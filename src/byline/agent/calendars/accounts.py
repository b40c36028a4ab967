"""Adding, listing, testing, signing out of and removing calendar accounts."""

import asyncio
import os
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

from byline.agent.accounts.link import Link
from byline.agent.calendars import caldav
from byline.agent.calendars.connection import Account, Connection
from byline.agent.vault import Vault
from byline.core.config import Home, load_settings
from byline.core.config.calendars import CalendarSettings, full_url, is_feed, origin, written_url
from byline.core.config.load import change_settings
from byline.core.errors import BylineError, NotFound, UsageError, did_you_mean
from byline.core.text import NAME_RULE, is_valid_name
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.account_log import SentToAccount, sent_to

# Where a password or secret address is. "missing" means that the account is signed out.
SecretPlace = Literal["vault", "environment", "config", "missing", "none"]


class Secret(Struct, frozen=True):
    """What the vault holds for an account. It is used for no other origin."""

    origin: str
    password: str = ""
    feed_url: str = ""


class AccountStatus(Struct, frozen=True):
    """An account as the user is shown it. It holds no secret."""

    name: str
    url: str  # Of a feed, only the origin.
    user: str
    feed: bool
    private: bool
    secret: SecretPlace


class FoundCalendar(Struct, frozen=True):
    """One of an account's calendars. Its name is the server's text."""

    name: str
    writable: bool


def resolve(home: Home, name: str, settings: CalendarSettings) -> Account:
    """Raises if its password or address is missing."""
    url, password = _secrets(home, name, settings)
    if not url:
        raise BylineError(
            f"The feed {name} has no address. Run `byline calendars add {name} --feed`."
        )
    if settings.user and not password:
        variable = f"Set {settings.password_env}, or run" if settings.password_env else "Run"
        raise BylineError(
            f"The calendar {name} has no password. {variable} `byline calendars add {name}`."
        )
    return Account(name, url, settings.user, password, settings.feed, settings.email)


async def list_accounts(home: Home) -> list[AccountStatus]:
    """Without asking any server."""
    return [_status(home, *it) for it in load_settings(home.config).calendars.items()]


async def add(
    home: Home,
    store: AsyncStore,
    name: str,
    url: str = "",
    user: str = "",
    password: str = "",
    *,
    feed: bool = False,
    private: bool | None = None,
) -> list[FoundCalendar]:
    """Nothing is kept unless it works. For a name that exists, what is left out stays as it is."""
    if not is_valid_name(name := name.lower()):
        raise UsageError(f"A calendar's name has {NAME_RULE}.")
    old = load_settings(home.config).calendars.get(name, CalendarSettings())
    try:
        address = full_url(url or _secrets(home, name, old)[0])
    except ValueError as error:
        raise UsageError(f"The calendar's address {error}") from None
    feed = feed or (is_feed(url) if url else old.feed)
    user = user.strip() or (old.user if password or not url else "")
    if bool(user) != bool(password):
        raise UsageError("Give both a user and a password, or neither.")
    if not (user + password).isprintable():
        raise UsageError("A user and a password are each one line of text.")
    found = await _try(Account(name, address, user, password, feed), store)
    written = {
        "url": origin(address) if feed else address,
        "user": user or None,
        "password_env": None,
        "feed": feed or None,
        "private": (old.private if private is None else private) or None,
    }
    changes = {("calendars", name, key): value for key, value in written.items()}
    await asyncio.to_thread(change_settings, home.config, changes)
    _vault(home).put(name, Secret(origin(address), password, address if feed else ""))
    return found


async def check(home: Home, store: AsyncStore, name: str) -> list[FoundCalendar]:
    """Signs in and reads. Raises with the cause if that fails."""
    return await _try(resolve(home, name.lower(), _named(home, name)), store)


async def sign_out(home: Home, name: str) -> AccountStatus:
    """Forgets what the vault has. The status says if a secret is still elsewhere."""
    settings = _named(home, name)
    _vault(home).remove(name, missing_ok=True)
    return _status(home, name.lower(), settings)


async def remove(home: Home, name: str) -> None:
    """Its events stay on the server, and what it was sent stays in the log."""
    if name.lower() not in _vault(home).names():
        _named(home, name)
    await asyncio.to_thread(change_settings, home.config, {("calendars", name.lower()): None})
    _vault(home).remove(name, missing_ok=True)


async def sent(store: AsyncStore, name: str, limit: int | None = None) -> list[SentToAccount]:
    """The newest first."""
    return await store.read(sent_to, "calendar", name.lower(), limit)


async def _try(account: Account, store: AsyncStore) -> list[FoundCalendar]:
    async with aclosing(Connection(account, Link(store, "calendar", account.name))) as connection:
        calendars, now = await caldav.discover(connection), datetime.now(UTC)
        await caldav.events(connection, calendars[0], (now, now + timedelta(days=1)))
    return [FoundCalendar(it.label, it.is_writable) for it in calendars]


def _vault(home: Home) -> Vault[Secret]:
    return Vault(home, "calendars", Secret, "calendar login", "byline calendars logout")


def _named(home: Home, name: str) -> CalendarSettings:
    known = load_settings(home.config).calendars
    if name.lower() not in known:
        raise NotFound(f"There is no calendar {name[:64]!r}.{did_you_mean(name, known)}")
    return known[name.lower()]


def _stored(home: Home, name: str, settings: CalendarSettings) -> Secret:
    secret = _vault(home).get(name)
    return secret if secret and secret.origin == origin(settings.url) else Secret("")


def _secrets(home: Home, name: str, settings: CalendarSettings) -> tuple[str, str]:
    """Its whole address and its password, as far as they are there."""
    stored = _stored(home, name, settings)
    password = os.environ.get(settings.password_env or "") or stored.password
    if not settings.feed:
        return settings.url, password
    written = written_url(home.config, name)
    is_whole = origin(written) == settings.url != written.rstrip("/").lower()
    return written if is_whole else stored.feed_url, password


def _status(home: Home, name: str, settings: CalendarSettings) -> AccountStatus:
    secret: SecretPlace
    try:
        account, stored = resolve(home, name, settings), _stored(home, name, settings)
    except BylineError:
        secret = "missing"
    else:
        if account.is_feed:
            secret = "vault" if account.url == stored.feed_url else "config"
        elif account.password:
            secret = "vault" if account.password == stored.password else "environment"
        else:
            secret = "none"
    return AccountStatus(name, settings.url, settings.user, settings.feed, settings.private, secret)
