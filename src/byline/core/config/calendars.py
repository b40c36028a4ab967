"""`[calendars.NAME]`."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from byline.core.config.shape import Key, WrongSetting
from byline.core.config.toml import written_setting
from byline.core.text import NAME_RULE, is_valid_name

PRESETS = {"icloud": "https://caldav.icloud.com/", "fastmail": "https://caldav.fastmail.com/dav/"}


class CalendarSettings(Struct, frozen=True):
    """A CalDAV account, or a feed: the read-only address of an .ics file."""

    url: str = ""  # Of a feed, only the origin is left once it is loaded. See `written_url`.
    user: str = ""
    password_env: str | None = None
    email: str = ""  # The user's own, in invitations, where the server does not say.
    feed: bool = False
    private: bool = False


def checked_calendar(key: Key, calendar: CalendarSettings) -> CalendarSettings:
    if not is_valid_name(key[-1].lower()):
        raise WrongSetting(key, f"needs a name of {NAME_RULE}.")
    if calendar.password_env and not re.fullmatch(
        r"[A-Z_][A-Z0-9_]*|[a-z_]+", calendar.password_env
    ):
        raise WrongSetting(
            (*key, "password_env"),
            'must be the name of an environment variable, such as "CALENDAR_PASSWORD". '
            f"To store the password itself, run `byline calendars add {key[-1]}`.",
        )
    if calendar.password_env and not calendar.user:
        raise WrongSetting((*key, "user"), "is missing, and a password needs one.")
    try:
        url = full_url(calendar.url)
    except ValueError as error:
        raise WrongSetting((*key, "url"), str(error)) from None
    if calendar.feed or is_feed(calendar.url):  # Settings are kept in the store.
        return replace(calendar, url=origin(url), feed=True)
    return replace(calendar, url=url)


def full_url(written: str) -> str:
    """Raises ValueError, whose words never quote the address."""
    url = re.sub(r"(?i)^webcals?://", "https://", written.strip())
    url = PRESETS.get(url.lower(), url)
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable():
        presets = " or ".join(f'"{it}"' for it in PRESETS)
        raise ValueError(f'must be an address such as "https://dav.example.org/", or {presets}.')
    if "@" in parts.netloc:
        raise ValueError("cannot hold a user or a password. Give those separately.")
    return parts._replace(fragment="").geturl()


def is_feed(written: str) -> bool:
    url = written.strip().lower()
    return url.startswith("webcal") or "?" in url or urlsplit(url).path.endswith(".ics")


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.lower()}"


def written_url(config: Path, name: str) -> str:
    """A calendar's whole address as config.toml has it now, or nothing."""
    try:
        return full_url(written_setting(config, "calendars", name, "url"))
    except ValueError:
        return ""
