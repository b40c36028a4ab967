"""A channel's secrets, from the environment, config.toml or the vault."""

import os

from msgspec import Struct

from byline.agent.vault import Vault
from byline.core.config import Home
from byline.core.config.channels import ChannelSettings, secret_url


class ChannelSecrets(Struct, frozen=True, omit_defaults=True):
    """Each is empty if there is none."""

    url: str = ""  # Of a topic or a webhook.
    token: str = ""
    secret: str = ""  # Signs a webhook's requests.
    password: str = ""

    def __repr__(self) -> str:
        return "ChannelSecrets(...)"


def channel_vault(home: Home) -> Vault[ChannelSecrets]:
    return Vault(home, "channels", ChannelSecrets, "channel", "byline channels remove")


def read_secrets(home: Home, name: str, channel: ChannelSettings) -> ChannelSecrets:
    """What config.toml says or names comes before what is stored."""
    stored = channel_vault(home).get(name) or ChannelSecrets()
    written = "" if channel.is_two_way else secret_url(home.config, name)
    return ChannelSecrets(
        url=_variable(channel.url_env) or written or stored.url,
        token=_variable(channel.token_env) or stored.token,
        secret=_variable(channel.secret_env) or stored.secret,
        password=_variable(channel.password_env) or stored.password,
    )


def _variable(name: str | None) -> str:
    return os.environ.get(name or "", "").strip()
