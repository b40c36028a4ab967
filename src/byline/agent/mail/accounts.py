"""Adding, testing and removing mail accounts, for the command line and the page."""

import asyncio
import os
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from byline.agent.accounts import oauth
from byline.agent.accounts.link import Link
from byline.agent.mail.account import Account, MailSecret, vault
from byline.core.config import Home, load_settings
from byline.core.config.load import change_settings
from byline.core.config.mail import MailAccount, checked_mail
from byline.core.config.shape import WrongSetting
from byline.core.errors import BylineError, NotFound, UsageError, did_you_mean
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.account_log import SentToAccount, sent_to


class AccountRow(Struct, frozen=True):
    """An account as it is listed."""

    name: str
    address: str
    provider: str | None
    imap: str | None
    smtp: str | None
    private: bool
    login: Literal["password", "variable", "oauth"]
    signed_in: bool  # It has a secret, which only `test` tries.


class ServerCheck(Struct, frozen=True):
    """Whether one server took the login."""

    protocol: str
    server: str
    problem: str | None


async def listed(home: Home) -> list[AccountRow]:
    return [_row(home, *it) for it in load_settings(home.config).mail.items()]


def checked(home: Home, name: str, settings: MailAccount) -> MailAccount:
    """With its provider's servers. Raises if `add` would refuse it."""
    if name.lower() in load_settings(home.config).mail:
        raise UsageError(
            f"There is a mail account {name.lower()} already. `byline mail login` gives it a new "
            "password, and `byline mail remove` lets you add it anew."
        )
    try:
        return checked_mail(("mail", name), settings, home.config.parent)
    except WrongSetting as error:
        raise UsageError(str(error)) from None


async def add(
    home: Home, name: str, settings: MailAccount, password: str = "", client_secret: str = ""
) -> None:
    """It connects to nothing. An account with a `client_id` then needs `begin_sign_in`."""
    checked(home, name, settings)
    name, secret = name.lower(), MailSecret(_sendable(password), _sendable(client_secret))
    table = msgspec.to_builtins(settings)
    await asyncio.to_thread(change_settings, home.config, {("mail", name): table})
    async with vault(home).owned(name):
        vault(home).put(name, secret)  # Never one that an earlier account of this name left.


async def test(home: Home, store: AsyncStore, name: str) -> list[ServerCheck]:
    """Signs in to each server. No message is read or sent."""
    from byline.agent.mail.connection import connected

    account = account_named(home, store, name)

    async def check(protocol: str) -> ServerCheck:
        server = str(account.server(protocol))
        try:
            await account.link.record("test", {"server": server, "user": account.user})
            async with connected(account, protocol):
                return ServerCheck(protocol, server, None)
        except BylineError as error:
            return ServerCheck(protocol, server, str(error))

    protocols = (it for it in ("imap", "smtp") if getattr(account.settings, it))
    return list(await asyncio.gather(*map(check, protocols)))


async def set_password(home: Home, name: str, password: str) -> None:
    settings = settings_of(home, name)
    if settings.client_id or settings.password_env:
        way = f"takes its password from {settings.password_env}"
        raise UsageError(f"The account {name} {'uses OAuth' if settings.client_id else way}.")
    if not password:
        raise UsageError("The password is empty.")
    async with vault(home).owned(name):
        vault(home).put(name, MailSecret(_sendable(password)))


async def begin_sign_in(
    home: Home, store: AsyncStore, name: str, redirect_uri: str
) -> oauth.PendingLogin:
    """Send the user to its `url`, and keep it for `finish_sign_in`, which it names by `state`."""
    account = account_named(home, store, name)
    if not account.uses_oauth:
        raise UsageError(f"The account {account.name} has no client_id, so it takes a password.")
    return oauth.begin(account.oauth_client(), redirect_uri, account.settings.address)


async def finish_sign_in(
    home: Home, store: AsyncStore, name: str, pending: oauth.PendingLogin, callback: str
) -> None:
    """`callback` is the address that the browser was sent to, with its query."""
    account = account_named(home, store, name)
    if oauth.answers(pending, callback):  # Otherwise it is refused, and nothing is sent.
        await account.link.record("sign in", {"to": account.settings.token_url})
    tokens = await oauth.finish(account.oauth_gate(), account.oauth_client(), pending, callback)
    async with vault(home).owned(name):
        vault(home).put(name, replace(account.stored, tokens=tokens))


async def sign_out(home: Home, name: str) -> None:
    """Deletes the password or the tokens. The client's secret stays, for the next sign-in."""
    settings_of(home, name)
    async with vault(home).owned(name):
        vault(home).put(name, MailSecret(client_secret=_stored(home, name).client_secret))


async def remove(home: Home, name: str) -> None:
    settings_of(home, name)
    await asyncio.to_thread(change_settings, home.config, {("mail", name.lower()): None})
    async with vault(home).owned(name):
        vault(home).remove(name, missing_ok=True)


async def sent(store: AsyncStore, name: str, limit: int | None = None) -> list[SentToAccount]:
    """What its servers were sent, the newest first. It outlasts the account."""
    return await store.read(sent_to, "mail", name.lower(), limit)


def settings_of(home: Home, name: str) -> MailAccount:
    known = load_settings(home.config).mail
    if name.lower() not in known:
        raise NotFound(f"There is no mail account {name[:64]!r}.{did_you_mean(name, known)}")
    return known[name.lower()]


def account_named(home: Home, store: AsyncStore, name: str) -> Account:
    return Account(home, settings_of(home, name), Link(store, "mail", name.lower()))


def _row(home: Home, name: str, it: MailAccount) -> AccountRow:
    facts = name, it.address, it.provider, it.imap, it.smtp, it.private
    if it.password_env:
        return AccountRow(*facts, "variable", bool(os.environ.get(it.password_env)))
    if it.client_id:
        return AccountRow(*facts, "oauth", bool(_stored(home, name).tokens))
    return AccountRow(*facts, "password", bool(_stored(home, name).password))


def _stored(home: Home, name: str) -> MailSecret:
    try:
        return vault(home).get(name) or MailSecret()
    except BylineError:  # A damaged one is as good as none.
        return MailSecret()


def _sendable(secret: str) -> str:
    if not secret.isprintable():
        raise UsageError("A password must be one line of UTF-8 text, with no control characters.")
    return secret
