"""From the Schedules page's fields to a cron expression or a time. No I/O."""

import re
from collections.abc import Mapping

from byline.core.errors import UsageError

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
FIELDS = ("repeat", "time", "date", "hours", "day", "when", *DAYS)
HOURS = (1, 2, 3, 4, 6, 12)  # Each divides a day, so the gaps are even.


def cron_or_time(fields: Mapping[str, str]) -> tuple[str | None, str | None]:
    repeat = fields["repeat"]
    if repeat == "once":
        if not fields["date"]:
            raise UsageError("Choose a date.")
        return None, "{}T{:02}:{:02}".format(fields["date"], *_time(fields["time"]))
    if repeat == "hourly":
        if fields["hours"] not in map(str, HOURS):
            raise UsageError("Choose how many hours lie between runs.")
        return "0 * * * *" if fields["hours"] == "1" else f"0 */{fields['hours']} * * *", None
    if repeat in ("daily", "weekdays", "weekly", "monthly"):
        hour, minute = _time(fields["time"])
        return f"{minute} {hour} {_days(repeat, fields)}", None
    when = fields["when"]
    return (when, None) if len(when.split()) >= 5 or when[:1] == "@" else (None, when)


def _time(typed: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", typed)):
        raise UsageError("Choose a time of day, such as 08:30.")
    return int(found[1]), int(found[2])


def _days(repeat: str, fields: Mapping[str, str]) -> str:
    """The last three fields of a cron expression."""
    if repeat == "weekly":
        if not (chosen := [day for day in DAYS if fields[day]]):
            raise UsageError("Choose at least one day of the week.")
        return f"* * {','.join(chosen)}"
    if repeat == "monthly":
        if fields["day"] not in ("L", *map(str, range(1, 29))):
            raise UsageError("Choose a day of the month.")
        return f"{fields['day']} * *"
    return "* * mon-fri" if repeat == "weekdays" else "* * *"
