"""The user's logins, each a file in the vault. No tool can read that folder."""

import re

from msgspec import Struct

from byline.agent.browser import sites
from byline.agent.vault import Vault
from byline.core.config import Home
from byline.core.errors import BylineError, UsageError
from byline.core.text import is_valid_name

# Any shorter could not be told from a page's other text, and so could not be hidden.
SHORTEST_PASSWORD = 4
_LONGEST = 1000


class Login(Struct, frozen=True):
    """A username and a password, and the only origin on which they are filled in."""

    name: str
    origin: str
    username: str
    password: str

    def __repr__(self) -> str:
        return f"Login({self.name!r}, {self.origin!r})"


def checked_name(name: str) -> str:
    if not is_valid_name(name.lower()):
        raise UsageError("A login's name has up to 64 letters, digits, dots and dashes.")
    return name.lower()


def checked_origin(address: str) -> str:
    try:
        origin = sites.origin_of(str(sites.completed(address)))
    except BylineError as error:
        raise UsageError(str(error)) from None
    if sites.is_loopback(origin):
        raise UsageError(
            "The agent can start a server of its own on localhost, and would be sent the password. "
            "Use the machine's name or its address on your network."
        )
    return origin


def add(home: Home, name: str, address: str, username: str, password: str) -> Login:
    """It replaces any of the same name."""
    login = Login(checked_name(name), checked_origin(address), username.strip(), password)
    if len("".join(password.split())) < SHORTEST_PASSWORD:
        raise UsageError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    for text in (login.username, password):
        if len(text) > _LONGEST or re.search(r"[\x00-\x1f\ud800-\udfff]", text):
            raise UsageError(
                f"A username or a password is one line of text, of up to {_LONGEST} characters."
            )
    _vault(home).put(login.name, login)
    return login


def stored(home: Home) -> list[Login]:
    return [named(home, name) for name in _vault(home).names()]


def named(home: Home, name: str) -> Login:
    return _vault(home).named(name)


def remove(home: Home, name: str) -> None:
    _vault(home).remove(name)


def _vault(home: Home) -> Vault[Login]:
    return Vault(home, "logins", Login, "login", "byline logins remove")
