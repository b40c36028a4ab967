"""Adding, testing, signing in to and removing connectors, for the command line and the page."""

import asyncio
import importlib
import json
import os
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import parse_qs, urlsplit

from msgspec import Struct

from byline.agent.mcp import dialects, editing, entries
from byline.agent.mcp.access import Access
from byline.agent.mcp.credentials import Credentials, command
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.pool import Connectors
from byline.agent.mcp.secrets import SecretScrubber
from byline.agent.mcp.session import SessionConnectors
from byline.agent.mcp.tools import ConnectorTool
from byline.agent.runtime import privacy_guard_for
from byline.core.config.keys import key_variables
from byline.core.errors import BylineError, NotFound, UsageError, did_you_mean
from byline.core.system.files import locked, write_private
from byline.core.text import NAME_RULE, is_valid_name
from byline.sandbox.backends.discovery import find_backend
from byline.store.sessions.account_log import SentToAccount, sent_to

FIXED_REDIRECT = "http://127.0.0.1:8719/callback"  # What a pre-registered client is given.

if TYPE_CHECKING:
    from byline.agent.mcp.oauth import Login

Status = Literal["ready", "signed in", "needs login", "expired", "disabled", "broken"]
SignOut = Literal[
    "revoked", "forgotten", "no login"
]  # If forgotten, its server may still honour it.


class ConnectorInfo(Struct, frozen=True):
    """A connector, as far as is known without asking it. It holds no secret."""

    name: str
    status: Status
    transport: str = ""
    address: str = ""  # Its URL or its command line.
    scopes: tuple[str, ...] = ()
    problem: str = ""


class NewConnector(Struct, frozen=True):
    """What the user gives. `headers`, `env` and `client_secret` go to the vault."""

    name: str
    url: str = ""
    command: tuple[str, ...] = ()
    headers: dict[str, str] = {}
    env: dict[str, str] = {}
    client_id: str = ""
    client_secret: str = ""
    client_metadata_url: str = ""
    scopes: tuple[str, ...] = ()
    redirect_uri: str = ""  # The loopback address that a pre-registered client was given.


async def list_connectors(access: Access) -> list[ConnectorInfo]:
    usable, problems = access.entries()
    found = []
    for name in _written(access):
        if name in usable:
            found.append(_info(access, usable[name]))
        else:
            problem = _problem_of(name, problems)
            found.append(ConnectorInfo(name, "broken" if problem else "disabled", problem=problem))
    return found


async def add_connector(access: Access, new: NewConnector) -> None:
    """It contacts nothing. Follow it with `check_connector`."""
    fields = _fields_of(new)
    text = json.dumps({"mcpServers": {new.name: fields}}).encode()
    variables = key_variables(access.settings)
    parsed, problems = entries.parse(text, os.environ, variables, access.workspace)
    if problems:
        raise UsageError(f"It cannot be added: {problems[0].partition('left out: ')[2]}")
    headers = {name: value.strip() for name, value in new.headers.items()}
    credentials = Credentials(parsed[new.name].url, headers, new.env, new.client_secret)
    stored = access.stored(new.name)
    async with stored.owned():
        if new.name in _written(access):
            raise UsageError(
                f"There is already a connector {new.name}. "
                f"Run {command('remove', new.name)} first, or choose another name."
            )
        stored.put(credentials)
        await _edit(access, lambda data: editing.with_server(data, new.name, fields))


async def check_connector(
    access: Access, name: str, tell: Callable[[str], None] = lambda _: None
) -> list[ConnectorTool]:
    """Starts it afresh and returns its tools, or raises why it cannot be used."""
    is_local = entry_named(access, name).local
    with ExitStack() as stack:
        if not is_local:
            connectors = Connectors(access, tell)
            try:
                return await connectors.check_server(name, None)
            finally:
                await connectors.close()
        folder = access.workspace or Path(stack.enter_context(TemporaryDirectory()))
        about = access.home, access.store.database, access.settings, folder, False, tell
        guard = await asyncio.to_thread(privacy_guard_for, *about)
        backend = (await find_backend("auto", guard.boundary, access.home.cache, tell)).backend
        confined = SessionConnectors(replace(access, workspace=folder), guard, backend, tell)
        try:
            return await confined.check_server(name)
        finally:
            await confined.close()


async def begin_sign_in(
    access: Access, name: str, redirect_uri: str, scopes: Sequence[str] = ()
) -> str:
    """Returns the address at which the user signs in, within half an hour.

    The path of `redirect_uri` should hold `{issuer_hash}`, which becomes a word for the
    authorization server, so that one cannot pass off another's code. A pre-registered client's,
    where `entry_named(...).oauth.has_fixed_redirect`, cannot. `scopes` add to the usual ones.
    """
    entry = entry_named(access, name)
    if entry.local:
        raise UsageError(f"Connector {name} runs on this machine, and has no login.")
    return await (await _login(access, entry)).begin(redirect_uri, scopes)


async def finish_sign_in(access: Access, callback: str) -> str:
    """Takes the address that the browser was sent back to. Returns the connector's name."""
    callback, state = callback.strip(), ""
    with suppress(ValueError):
        state = parse_qs(urlsplit(callback).query).get("state", [""])[0]
    for entry in access.entries()[0].values():
        pending = None
        with suppress(BylineError):
            pending = access.stored(entry.name).get(entry.url).pending
        if pending and secrets.compare_digest(state.encode(), pending["state"].encode()):
            await (await _login(access, entry)).finish(callback)
            return entry.name
    raise UsageError(
        "That address is not the answer to a sign-in that is under way. "
        "It must be the whole address, from the latest sign-in."
    )


async def sign_out(access: Access, name: str) -> SignOut:
    """Forgets its tokens, and has its server revoke them if it can."""
    _require_written(access, name)
    stored = access.stored(name)
    try:
        found = stored.any()
    except BylineError:
        stored.remove()
        return "forgotten"
    if not found or not found.tokens:
        return "no login"
    entry = access.entries()[0].get(name)
    if not entry or entry.url != found.url:  # The tokens are revoked where they came from.
        client = (found.tokens or {}).get("client") or {}
        is_given = client.get("kind") == "pre_registered"
        options = entries.OAuthOptions(client["client_id"] if is_given else "")
        entry = ServerConfig(name, "http", url=found.url, oauth=options)
    return "revoked" if await (await _login(access, entry)).end() else "forgotten"


async def remove_connector(access: Access, name: str) -> SignOut:
    """Signs out, as `sign_out` does, and deletes its secrets. What it was sent stays on record."""
    outcome = await sign_out(access, name)
    stored = access.stored(name)
    async with stored.owned():
        await _edit(access, lambda data: editing.without_server(data, name))
        stored.remove()
    return outcome


async def sent_to_connector(
    access: Access, name: str, limit: int | None = None
) -> list[SentToAccount]:
    """The newest first. The connector may have been removed since."""
    found = await access.store.read(sent_to, "connector", name, limit)
    if not found:
        _require_written(access, name)
    return found


def entry_named(access: Access, name: str) -> ServerConfig:
    _require_written(access, name)
    usable, problems = access.entries()
    if name not in usable:
        raise BylineError(_problem_of(name, problems) or f"Connector {name} is disabled.")
    return usable[name]


def _info(access: Access, entry: ServerConfig) -> ConnectorInfo:
    address = SecretScrubber(entry.secrets).text(entry.url or " ".join(entry.command))
    about = entry.transport, address
    try:
        found = access.stored(entry.name).any() or Credentials(entry.url)
    except BylineError as error:
        return ConnectorInfo(entry.name, "broken", *about, problem=str(error))
    if found.url != entry.url:
        problem = "Its stored secrets are for another address, and are not sent to this one."
        return ConnectorInfo(entry.name, "ready", *about, problem=problem * any(found.secrets()))
    status: Status = "ready" if found.challenge is None else "needs login"
    if found.tokens:
        status = "expired" if found.has_run_out() else "signed in"
    problem = ""
    if found.tokens and (wanted := found.challenge or {}).get("error") == "insufficient_scope":
        problem = f"Sign in again to add a scope that it asked for: {wanted.get('scope', '')[:200]}"
    scopes = tuple((found.tokens or {}).get("scopes", ()))
    return ConnectorInfo(entry.name, status, *about, scopes, problem)


def _fields_of(new: NewConnector) -> dict[str, Any]:
    if not is_valid_name(new.name.lower()):
        raise UsageError(f"A connector's name has {NAME_RULE}.")
    if bool(new.url) == bool(new.command):
        raise UsageError("Give either a URL or a command.")
    oauth = {
        "clientId": new.client_id,
        "clientMetadataUrl": new.client_metadata_url,
        "scopes": list(new.scopes),
        "redirectUri": new.redirect_uri,
    }
    oauth = {key: value for key, value in oauth.items() if value}
    if new.client_secret and not new.client_id:
        raise UsageError("A client's secret needs its client id.")
    if new.command:
        if new.headers or oauth:
            raise UsageError("Headers and OAuth are for a server with a URL.")
        if not all(re.fullmatch(r"\w+", name) and "\0" not in it for name, it in new.env.items()):
            raise UsageError("A variable's name has letters, digits and _, and its value is text.")
        return {"command": new.command[0], "args": list(new.command[1:])}
    if new.env:
        raise UsageError("Variables are for a server with a command.")
    for name, value in new.headers.items():
        is_plain = value.strip() and value.isascii() and value.strip().isprintable()
        if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and is_plain):
            raise UsageError("A header needs a name, and one line of plain ASCII as its value.")
    is_sse = new.url.partition("?")[0].rstrip("/").endswith("/sse")
    return {"type": "sse" if is_sse else "http", "url": new.url} | (
        {"oauth": oauth} if oauth else {}
    )


def _problem_of(name: str, problems: list[str]) -> str:
    return next((it for it in problems if it.startswith(f"Connector {name} in mcp.json ")), "")


def _read(access: Access) -> bytes:
    try:
        return access.home.connectors.read_bytes()
    except FileNotFoundError:
        return b""


def _written(access: Access) -> list[str]:
    try:
        return list(dialects.read(_read(access))[0])
    except BylineError as error:
        raise BylineError(f"{access.home.connectors} {error}.") from None


def _require_written(access: Access, name: str) -> None:
    if name not in (names := _written(access)):
        raise NotFound(f"There is no connector {name[:64]!r}.{did_you_mean(name, names)}")


async def _edit(access: Access, change: Callable[[bytes], bytes]) -> None:
    def rewrite() -> None:
        with locked(access.home.root / "mcp.lock"):
            changed = change(_read(access))
            dialects.read(changed)  # A file that could not be read back is never written.
            write_private(access.home.connectors, changed)

    await asyncio.to_thread(rewrite)


async def _login(access: Access, entry: ServerConfig) -> "Login":
    await asyncio.to_thread(importlib.import_module, "byline.agent.mcp.oauth")
    from byline.agent.mcp.oauth import Login

    return Login(access, access.stored(entry.name).get(entry.url).applied_to(entry))
