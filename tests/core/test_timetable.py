from datetime import UTC, datetime, timedelta

import pytest

from byline.core.errors import UsageError
from byline.core.system.timetable import check_zone, first_time, local_zone, next_time

# In 2026 its clocks skip 02:00-03:00 on 8 March, and repeat 01:00-02:00 on 1 November.
ZONE = "America/New_York"


def utc(text):
    return datetime.fromisoformat(f"2026-{text}Z")


NOW = utc("01-15 15:00")  # A Thursday, at 10:00 in the zone.


@pytest.mark.parametrize(
    ("at", "now", "due"),
    [
        ("2026-01-31T09:30", "01-15 15:00", "01-31 14:30"),
        ("2026-01-31 09:30", "01-15 15:00", "01-31 14:30"),
        ("2026-01-31 09:30+01:00", "01-15 15:00", "01-31 08:30"),
        ("2026-01-31T09:30:15Z", "01-15 15:00", "01-31 09:30:15"),
        ("10:30", "01-15 15:00", "01-15 15:30"),
        ("9:30", "01-15 15:00", "01-16 14:30"),
        ("10:00", "01-15 15:00", "01-16 15:00"),
        (" Tomorrow  10:30", "01-15 15:00", "01-16 15:30"),
        ("tomorrow 09:30", "01-16 02:00", "01-16 14:30"),  # It is still the 15th there.
        ("90s", "01-15 15:00", "01-15 15:01:30"),
        ("in 2h", "01-15 15:00", "01-15 17:00"),
        ("1h30m", "01-15 15:00", "01-15 16:30"),
        ("1d", "03-07 15:00", "03-08 15:00"),
        ("tomorrow 10:00", "03-07 15:00", "03-08 14:00"),
        ("2026-03-08 02:30", "03-07 15:00", "03-08 07:30"),  # Skipped, so at 03:30.
        ("2026-11-01 01:30", "10-31 15:00", "11-01 05:30"),
        ("01:30", "11-01 06:10", "11-01 06:30"),  # Its first pass is over.
    ],
)
def test_a_single_time_is_read_on_the_zones_clocks(at, now, due):
    found = first_time(None, at, ZONE, utc(now))
    assert (found, found.tzinfo) == (utc(due), UTC)


@pytest.mark.parametrize(
    ("cron", "due"),
    [
        ("30 9 * * mon-fri", "01-16 14:30"),
        ("@hourly", "01-15 16:00"),
        ("@Daily", "01-16 05:00"),
        ("@weekly", "01-18 05:00"),
        ("@monthly", "02-01 05:00"),
    ],
)
def test_cron_is_read_on_the_zones_clocks(cron, due):
    found = first_time(cron, None, ZONE, NOW)
    assert (found, found.tzinfo) == (utc(due), UTC)


@pytest.mark.parametrize(
    ("cron", "at", "words"),
    [
        (None, None, "either"),
        ("@daily", "09:30", "not both"),
        ("* * * * * *", None, "five fields"),
        ("@reboot", None, "five fields"),
        ("61 * * * *", None, "bad minute"),
        ("0 0 30 2 *", None, "bad day-of-month"),
        ("0 0 */20 * 1#2", None, "never fire"),
        (None, "2026-01-15 09:59", "in the past. It is now 2026-01-15 10:00"),
        (None, "0s", "in the past"),
        *((None, at, "not a time") for at in ("soon", "25:00", "2026-02-30 09:00", "2027-01-01")),
        *((None, at, "not a time") for at in ("-5m", "9" * 30 + "d", "9999-12-31 23:59")),
    ],
)
def test_a_schedule_that_cannot_run_is_refused_in_plain_words(cron, at, words):
    with pytest.raises(UsageError, match=words):
        first_time(cron, at, ZONE, NOW)


@pytest.mark.parametrize(
    ("cron", "times"),
    [
        ("30 2 * * *", ["03-07 07:30", "03-08 07:00", "03-09 06:30"]),
        ("30 1 * * *", ["10-31 05:30", "11-01 05:30", "11-02 06:30"]),
        ("30 1 * * *", ["11-01 06:10", "11-02 06:30"]),
    ],
)
def test_a_daily_job_is_neither_skipped_nor_doubled_when_the_clocks_change(cron, times):
    assert [next_time(cron, ZONE, utc(time)) for time in times[:-1]] == list(map(utc, times[1:]))


@pytest.mark.parametrize("start", ["03-08 04:00", "11-01 03:00"])
def test_an_hourly_job_keeps_its_pace_when_the_clocks_change(start):
    for hours in range(6):
        after = utc(start) + timedelta(hours=hours)
        assert next_time("@hourly", ZONE, after) == after + timedelta(hours=1)


@pytest.mark.slow
def test_a_zone_is_found_in_any_case_and_a_slip_gets_a_hint():
    assert check_zone("america/new_york") == ZONE
    for slip in ("Europe/Pariss", "paris"):
        with pytest.raises(UsageError, match="Did you mean Europe/Paris"):
            check_zone(slip)


@pytest.mark.parametrize(
    ("tz", "zone"), [("Asia/Tokyo", "Asia/Tokyo"), (":Europe/Oslo", "Europe/Oslo"), ("x/y", "UTC")]
)
def test_the_local_zone_follows_tz(monkeypatch, tz, zone):
    monkeypatch.setenv("TZ", tz)
    assert local_zone() == zone
