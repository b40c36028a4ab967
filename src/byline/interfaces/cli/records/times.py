"""Reading the times that `--since` and `--until` take."""

import re
from datetime import UTC, datetime, timedelta

from byline.core.errors import UsageError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_time(text: str, end_of_day: bool = False) -> datetime:
    """A time without a zone is in the user's."""
    text = text.strip()
    try:
        if age := re.fullmatch(r"(\d+) ?([smhdw])", text.lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
        if days_ago is not None:
            text = str(datetime.now().date() - timedelta(days=days_ago))
        time = datetime.fromisoformat(text.upper())
        if end_of_day and len(text) <= len("2026-01-31"):
            time += timedelta(days=1)
        return time.astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time. Write 2026-01-31, 2026-01-31T09:30, today or 2h."
        ) from None
