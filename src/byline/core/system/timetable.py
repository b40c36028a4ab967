"""When a schedule is due: by a cron expression or once, in a time zone's local time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from byline.core.errors import UsageError, did_you_mean
from byline.core.system.steady_clock import SKEW_SECONDS

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DELAY = re.compile(r"(?:in )?((?:\d+ ?[smhd] ?)+)")
_CLOCK = re.compile(r"(tomorrow )?(\d\d?):(\d\d)")
_DATED = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d.*")


def local_zone() -> str:
    import tzlocal

    # tzlocal remembers its first answer, and its reload fails on a TZ that is not a zone's name.
    with suppress(LookupError, ValueError, OSError, UsageError):
        tzlocal.reload_localzone()
        return check_zone(tzlocal.get_localzone_name() or "UTC")
    return "UTC"


def check_zone(name: str) -> str:
    """The zone's name as IANA spells it."""
    zones = _zones()
    if zone := zones.get(name.strip().lower()):
        return zone
    hint = did_you_mean(name, zones.values()) or " Use a name such as Europe/Paris."
    raise UsageError(f"There is no time zone called {name!r}.{hint}")


def zone_names() -> list[str]:
    return [*_zones().values()]


@cache
def _zones() -> dict[str, str]:
    """Listing them opens some 600 files."""
    return {zone.lower(): zone for zone in sorted({"UTC", *available_timezones()})}


def first_time(cron: str | None, at: str | None, zone: str, now: datetime) -> datetime:
    """When a new schedule is first due, in UTC."""
    zone, now = check_zone(zone), now.astimezone(UTC)
    if cron and not at:
        if due := next_time(cron, zone, now):
            return due
        raise UsageError(f"The cron expression {cron!r} would never fire.")
    if cron or not at:
        raise UsageError("A schedule needs either a cron expression or a time, and not both.")
    try:
        due = _once(" ".join(at.lower().split()), _tzinfo(zone), now)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{at!r} is not a time. Write it like 2026-01-31T09:30, 09:30, tomorrow 09:30, "
            "or as a delay such as 90s, 30m, 2h or 1d."
        ) from None
    if due <= now:
        local = now.astimezone(_tzinfo(zone))
        raise UsageError(f"{at!r} is in the past. It is now {local:%Y-%m-%d %H:%M} in {zone}.")
    return due


def next_time(cron: str, zone: str, after: datetime) -> datetime | None:
    """The first time later than `after`, in UTC; or None if there is none in fifty years."""
    from cronsim import CronSim, CronSimError

    expression = _SHORTHANDS.get(cron.strip().lower(), cron)
    advice = (
        "Write five fields (minute, hour, day of month, month, day of week) as in '30 9 * * 1-5', "
        f"or one of {', '.join(_SHORTHANDS)}."
    )
    if len(expression.split()) != 5:
        raise UsageError(f"{cron!r} is not a cron expression. {advice}")
    try:
        times = CronSim(expression, after.astimezone(_tzinfo(zone)))
    except CronSimError as error:
        problem = str(error).lower()
        raise UsageError(f"The cron expression {cron!r} has a {problem}. {advice}") from None
    # In an hour that the clocks repeat, cronsim can offer a time from its first pass.
    return next((due for local in times if (due := local.astimezone(UTC)) > after), None)


def cron_in_words(cron: str) -> str:
    """Such as "at 08:30 on Monday through Friday". The expression must be valid."""
    from cronsim.explain import explain

    expression = _SHORTHANDS.get(cron.strip().lower(), cron)
    if hours := re.fullmatch(r"0 \*/(2|3|4|6|8|12) \* \* \*", expression):
        return f"every {hours[1]} hours"
    words = explain(expression.upper())
    return words[0].lower() + words[1:]


def latest_next_time(cron: str, zone: str, now: datetime) -> datetime | None:
    """A next time that is later than this was worked out by a clock that was ahead."""
    # A clock that is set back by seconds must not repeat the run that has just been made.
    return next_time(cron, zone, now + timedelta(seconds=SKEW_SECONDS))


def _tzinfo(zone: str) -> tzinfo:
    try:
        return UTC if zone == "UTC" else ZoneInfo(zone)  # A bare system has no zone files.
    except ZoneInfoNotFoundError:  # The schedule was made on another machine, say.
        raise UsageError(f"This machine does not know the time zone {zone!r}.") from None


def _once(text: str, zone: tzinfo, now: datetime) -> datetime:
    """A time that the clocks skip moves on by the length of the gap."""
    if delay := _DELAY.fullmatch(text):
        parts = re.findall(r"(\d+) ?(\w)", delay[1])
        return now + timedelta(seconds=sum(int(count) * _SECONDS[unit] for count, unit in parts))
    if clock := _CLOCK.fullmatch(text):
        today = datetime.combine(now.astimezone(zone), time(int(clock[2]), int(clock[3])))
        tomorrow = today + timedelta(days=1)
        readings = [tomorrow] if clock[1] else [today, tomorrow]
    elif _DATED.fullmatch(text):
        readings = [datetime.fromisoformat(text.upper())]
    else:
        raise ValueError(text)
    # The second fold is the second pass of an hour that the clocks repeat.
    times = [
        reading.replace(tzinfo=reading.tzinfo or zone, fold=fold).astimezone(UTC)
        for reading in readings
        for fold in (0, 1)
    ]
    return next((due for due in times if due > now), times[0])
