"""A proxy that runs elsewhere, or as another user, so that this one cannot read the keys."""

import os
import re
from typing import NamedTuple

from byline.core.errors import UsageError
from byline.core.text import is_header_safe

URL, TOKEN = "BYLINE_PROXY_URL", "BYLINE_PROXY_TOKEN"


class Remote(NamedTuple):
    """The address of a proxy that runs elsewhere, and the token for it."""

    url: str
    token: str


def is_remote() -> bool:
    return bool(os.environ.get(URL, "").strip())


def require_own_proxy(what: str) -> None:
    """Raises if the proxy is remote, since it would never see a change that is made here."""
    if is_remote():
        raise UsageError(f"The proxy that {URL} names has its own {what}. Make the change there.")


def remote_proxy() -> Remote | None:
    """From the environment, so that every host can have the same config.toml."""
    if not is_remote():
        return None
    url, token = os.environ[URL].strip().rstrip("/"), os.environ.get(TOKEN, "").strip()
    if not re.fullmatch(r"https?://[^\s@?#]+", url):
        raise UsageError(f"{URL} must be an address such as https://proxy.example.org.")
    if not is_header_safe(token):
        raise UsageError(f"{URL} needs {TOKEN}. Make one with `byline tokens create NAME --agent`.")
    return Remote(url.removesuffix("/v1"), token)
