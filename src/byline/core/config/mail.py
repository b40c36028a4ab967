"""`[mail.NAME]`: a mail account."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import replace

from byline.core import hosts
from byline.core.config.mail_providers import PROVIDERS, provider_of
from byline.core.config.shape import Key, WrongSetting
from byline.core.system.files import expand
from byline.core.text import NAME_RULE, is_valid_name

_PORTS = {"imaps": 993, "imap": 143, "smtps": 465, "smtp": 587}
_FROM_PROVIDER = ("imap", "smtp", "files_sent", "authorize_url", "token_url", "scope")
_LOCAL_PART = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*", re.ASCII)


class MailAccount(Struct, frozen=True, omit_defaults=True):
    """Once it is checked, it has whatever its provider supplies."""

    address: str
    full_name: str | None = None  # For the From line.
    provider: str | None = None
    user: str | None = None  # If it is not the address.
    imap: str | None = None
    smtp: str | None = None  # Without one, nothing can be sent.
    password_env: str | None = None
    private: bool = False
    ca_file: str | None = None
    files_sent: bool | None = None
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 60
    client_id: str | None = None  # With one, it signs in by OAuth.
    authorize_url: str | None = None
    token_url: str | None = None
    scope: str | None = None


class Server(NamedTuple):
    """Where to connect. Without `implicit_tls`, STARTTLS is used."""

    host: str
    port: int
    implicit_tls: bool

    def __str__(self) -> str:
        return hosts.join(self.host, self.port)


def server_at(written: str, protocol: str) -> Server:
    """From `imaps://host`, `imap://host:143` or `host:993`. Raises ValueError."""
    parts = urlsplit(written if "://" in written else f"//{written}")
    secure = f"{protocol}s"
    scheme = parts.scheme or (secure if parts.port in (None, _PORTS[secure]) else protocol)
    if scheme not in (protocol, secure) or "@" in parts.netloc or parts.path.strip("/"):
        raise ValueError(written)
    host = hosts.canonical(parts.hostname or "")
    return Server(host, parts.port or _PORTS[scheme], scheme == secure)


def plain_address(written: str) -> str:
    """In ASCII, so that a look-alike domain shows as punycode. Raises ValueError."""
    local, _, domain = written.rpartition("@")
    if not _LOCAL_PART.fullmatch(local) or "=?" in local or len(written) > 254:
        raise ValueError(written)
    return f"{local}@{hosts.canonical(domain)}"


def checked_mail(key: Key, account: MailAccount, folder: Path) -> MailAccount:
    if not is_valid_name(key[-1].lower()):
        raise WrongSetting(key, f"needs a name of {NAME_RULE}.")
    try:
        account = replace(account, address=plain_address(account.address))
    except ValueError:
        raise WrongSetting((*key, "address"), "must be like you@example.com.") from None
    account = _with_provider(key, account)
    if not account.imap:
        raise WrongSetting(
            (*key, "imap"),
            "is missing, and the address is at no provider that Byline knows. Give `imap` and "
            f"`smtp`, or a `provider`: {', '.join(PROVIDERS)}.",
        )
    for protocol in ("imap", "smtp"):
        try:
            if written := getattr(account, protocol):
                server_at(written, protocol)
        except ValueError:
            forms = f"{protocol}s://HOST for TLS, or {protocol}://HOST for STARTTLS"
            raise WrongSetting((*key, protocol), f"must be {forms}, with any :PORT.") from None
    for name in ("full_name", "user"):
        if re.search(r"[\x00-\x1f\x7f\x85\u2028\u2029]", getattr(account, name) or ""):
            raise WrongSetting((*key, name), "must be one line of text.")
    if account.password_env and not re.fullmatch(r"[A-Za-z_]\w*", account.password_env, re.ASCII):
        raise WrongSetting((*key, "password_env"), "must name a variable, not hold a password.")
    if account.client_id:
        _check_oauth(key, account)
    return replace(account, ca_file=account.ca_file and str(folder / expand(account.ca_file)))


def _with_provider(key: Key, account: MailAccount) -> MailAccount:
    name = account.provider or (None if account.imap else provider_of(account.address))
    if not name:
        return account
    if not (provider := PROVIDERS.get(name.lower())):
        raise WrongSetting((*key, "provider"), f"must be one of: {', '.join(PROVIDERS)}.")
    missing = (it for it in _FROM_PROVIDER if getattr(account, it) is None)
    return replace(account, provider=name.lower(), **{it: getattr(provider, it) for it in missing})


def _check_oauth(key: Key, account: MailAccount) -> None:
    if account.password_env:
        raise WrongSetting(key, "has both password_env and client_id. Remove one.")
    for name in ("authorize_url", "token_url"):
        try:
            parts = urlsplit(getattr(account, name) or "")
            host, _ = hosts.canonical(parts.hostname or ""), parts.port
            is_sound = parts.scheme == "https" or (
                parts.scheme == "http" and hosts.is_loopback(host)
            )
        except ValueError:
            is_sound = False
        if not is_sound:
            raise WrongSetting((*key, name), "must be an https address, for OAuth.")
