"""The Schedules page's fields, and how what they make is read back."""

import pytest

from byline.core.errors import UsageError
from byline.core.system.timetable import cron_in_words
from byline.interfaces.web.schedule_form import FIELDS, cron_or_time


def made(**given):
    return cron_or_time(dict.fromkeys(FIELDS, "") | {"time": "07:05"} | given)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"repeat": "daily"}, "at 07:05 every day"),
        ({"repeat": "weekdays"}, "at 07:05 on Monday through Friday"),
        ({"repeat": "weekly", "sun": "on"}, "at 07:05 on Sunday"),
        ({"repeat": "monthly", "day": "L"}, "at 07:05 on the last day of every month"),
        ({"repeat": "hourly", "hours": "1"}, "at the start of every hour"),
        ({"repeat": "hourly", "hours": "6"}, "every 6 hours"),
        ({"repeat": "custom", "when": "@Weekly"}, "at 00:00 on Sunday"),
    ],
)
def test_a_choice_reads_back_in_words(given, words):
    assert cron_in_words(made(**given)[0]) == words


def test_a_single_run():
    assert made(repeat="once", date="2030-01-31") == (None, "2030-01-31T07:05")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"repeat": "weekly"}, "day of the week"),
        ({"repeat": "daily", "time": "25:00"}, "time of day"),
        ({"repeat": "monthly", "day": "31"}, "day of the month"),
        ({"repeat": "hourly", "hours": "5"}, "hours"),
        ({"repeat": "once"}, "date"),
    ],
)
def test_what_is_missing_is_named(given, cause):
    with pytest.raises(UsageError, match=cause):
        made(**given)
