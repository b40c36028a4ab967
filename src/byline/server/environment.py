"""Telling when a command's environment holds a setting that the daemon's lacks."""

import hashlib
import os
import re
from contextlib import suppress

from byline.core.config import DISABLE, Home, Settings
from byline.core.config.keys import TOKEN_PREFIX, key_variables

_ALWAYS = (
    DISABLE, "BYLINE_CACHE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy",
    "no_proxy", "SSL_CERT_FILE", "HF_ENDPOINT", "HF_TOKEN",
)  # fmt: skip


def digests(home: Home, settings: Settings) -> dict[str, str | None]:
    """For each variable that matters."""
    names = {*_ALWAYS, *key_variables(settings)}
    with suppress(OSError):
        names.update(re.findall(r"\$\{?(?:env:)?(\w+)", home.connectors.read_text(errors="ignore")))
    return {name: _digest(name) for name in sorted(names)}


def lacking(daemons: dict[str, str | None]) -> list[str]:
    """The variables that are set here, and are unset or otherwise there."""
    return [name for name, digest in daemons.items() if _digest(name) not in (None, digest)]


def _digest(name: str) -> str | None:
    value = os.environ.get(name, "").strip()
    if not value or value.startswith(TOKEN_PREFIX):
        return None
    return hashlib.sha256(os.fsencode(value)).hexdigest()[:8]
