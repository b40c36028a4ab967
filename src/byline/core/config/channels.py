"""`[channels.NAME]`."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from byline.core.config.shape import Key, WrongSetting
from byline.core.config.toml import written_setting
from byline.core.system.files import expand
from byline.core.text import NAME_RULE, is_valid_name

ChannelKind = Literal["ntfy", "webhook", "telegram", "matrix"]

_EXAMPLES: dict[ChannelKind, str] = {
    "ntfy": "https://ntfy.sh/TOPIC",
    "webhook": "https://example.org/hook",
    "telegram": "https://api.telegram.org",
    "matrix": "https://matrix.example.org",
}
# Whose settings these are. The rest are for every kind.
_ONLY_FOR = {
    "url_env": ("ntfy", "webhook"),
    "token_env": ("ntfy", "telegram", "matrix"),
    "secret_env": ("webhook",),
    "password_env": ("matrix",),
    "user": ("matrix",),
    "workspace": ("telegram", "matrix"),
    "model": ("telegram", "matrix"),
}
_VARIABLES = ("url_env", "token_env", "secret_env", "password_env")


class ChannelSettings(Struct, frozen=True, omit_defaults=True):
    """A way to reach the user when they are away from the page and the terminal."""

    kind: ChannelKind
    url: str = ""  # A topic's or a webhook's is gone once it is loaded. See `secret_url`.
    user: str = ""  # The bot's own Matrix account.
    url_env: str | None = None
    token_env: str | None = None
    secret_env: str | None = None  # Signs a webhook's requests.
    password_env: str | None = None
    notify: tuple[Literal["result", "failure", "approval"], ...] = ("result", "failure", "approval")
    workspace: str | None = None  # Of conversations that begin in the chat.
    model: str | None = None

    @property
    def is_two_way(self) -> bool:
        return self.kind in ("telegram", "matrix")

    @property
    def variables(self) -> set[str]:
        """The environment variables that hold its secrets."""
        return {name for setting in _VARIABLES if (name := getattr(self, setting))}


def checked_channel(key: Key, channel: ChannelSettings, folder: Path) -> ChannelSettings:
    if not is_valid_name(key[-1].lower()):
        raise WrongSetting(key, f"needs a name of {NAME_RULE}.")
    for setting, kinds in _ONLY_FOR.items():
        if getattr(channel, setting) and channel.kind not in kinds:
            raise WrongSetting((*key, setting), f"is only for {' and '.join(kinds)}. Remove it.")
    for setting in _VARIABLES:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]*", getattr(channel, setting) or ""):
            raise WrongSetting((*key, setting), "must name a variable, not hold the secret.")
    if channel.kind == "matrix" and not re.fullmatch(r"@[^\s:]+:\S+", channel.user):
        raise WrongSetting((*key, "user"), 'must be the bot\'s account, as in "@bot:example.org".')
    try:
        is_given = channel.url or channel.kind == "matrix"
        url = checked_url(channel.kind, channel.url) if is_given else ""
    except ValueError as error:
        raise WrongSetting((*key, "url"), str(error)) from None
    return replace(
        channel,
        # Whoever knows a topic can read it, and settings are kept in the store.
        url=url.rstrip("/") if channel.is_two_way else "",
        workspace=channel.workspace and str(folder / expand(channel.workspace)),
    )


def checked_url(kind: ChannelKind, written: str) -> str:
    """Raises ValueError, whose words never quote the address."""
    from byline.core.hosts import canonical

    url = written.strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.port != 0
        canonical(parts.hostname or "")
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or " " in url:
        raise ValueError(f'must be an address such as "{_EXAMPLES[kind]}".')
    if kind == "ntfy" and not re.fullmatch(r".*/[\w-]{1,64}/?", parts.path, re.ASCII):
        raise ValueError(
            f'must end in a topic of up to 64 letters, digits, - and _, as in "{_EXAMPLES[kind]}".'
        )
    if kind in ("telegram", "matrix") and ("@" in parts.netloc or parts.query):
        raise ValueError("cannot hold a password or a ?query.")
    return parts._replace(fragment="").geturl()


def secret_url(config: Path, name: str) -> str:
    """A topic's or a webhook's address as config.toml has it now, or nothing."""
    return written_setting(config, "channels", name, "url").strip()
