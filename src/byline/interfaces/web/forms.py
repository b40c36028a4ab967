"""Forms that ask before they act, and forms that may have been open while something changed."""

import hashlib
import re
from collections.abc import Mapping

import msgspec
from aiohttp import web

from byline.core.errors import UsageError
from byline.interfaces.web.pages import Unconfirmed, form


def confirm(request: web.Request, heading: str, detail: str, verb: str) -> None:
    """Returns once the user has agreed to these very words. The script asks, and posts again."""
    token = hashlib.sha256(f"{heading}\n{detail}".encode(errors="replace")).hexdigest()[:16]
    if token not in form(request, "agreed")[0].split():
        raise Unconfirmed(heading, detail, verb, token)


def seen_values(request: web.Request) -> dict[str, str] | None:
    """What the form held when it was drawn, from the macro `seen`."""
    (given,) = form(request, "seen")
    try:
        return msgspec.json.decode(given, type=dict[str, str]) if given else None
    except msgspec.DecodeError:
        raise UsageError("The form could not be read.") from None


def changed_fields(
    request: web.Request, now: Mapping[str, str], typed: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The fields that the user changed, so that saving leaves the others as they are `now`.

    If one has been changed elsewhere too, the user is asked which is to stay.
    """
    given = dict(zip(now, form(request, *now), strict=True)) | dict(typed or {})
    given = {name: it.replace("\r\n", "\n").strip() for name, it in given.items()}
    seen = {**now, **(seen_values(request) or {})}
    changed = {name: it for name, it in given.items() if it not in (seen[name], now[name])}
    if clashes := [name for name in changed if seen[name] != now[name]]:
        lines = [
            f"{name[0].upper()}{name[1:].replace('_', ' ')}: now {_shown(now[name])}. "
            f"Yours: {_shown(changed[name])}."
            for name in clashes
        ]
        confirm(request, "This was changed elsewhere meanwhile", "\n".join(lines), "Save mine")
    return changed


def _shown(value: str) -> str:
    return ", ".join(value.splitlines()) or "not set"


def dollars(typed: str) -> float | None:
    if not (amount := typed.strip().removeprefix("$")):
        return None
    # In many countries a phone's keypad has a comma and no point. Only 1,500 could mean two things.
    if not re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", amount):
        amount = amount.replace(",", ".")
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", amount):
        raise UsageError(f"{typed[:40]!r} is no amount. Write dollars as in 12.50, with no comma.")
    return float(amount)


def figure(number: float | None) -> str:
    """As a field shows it, with no exponent."""
    return "" if number is None else f"{number:.9f}".rstrip("0").rstrip(".")
