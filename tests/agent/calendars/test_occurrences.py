"""Reading and editing events. In 2026, Berlin's clocks change on 29 March and 25 October."""

import random
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from byline.agent.calendars import edits, ical
from byline.agent.calendars.events import expand
from byline.agent.calendars.rules import Rule
from tests.doubles.calendar_server import ics

BERLIN = ZoneInfo("Europe/Berlin")
YEAR = datetime(2026, 1, 1, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC)
AT = ";TZID=Europe/Berlin:2026"
DAILY = f"DTSTART{AT}0328T090000 RRULE:FREQ=DAILY"
OWN_ZONE = (
    "BEGIN:VTIMEZONE TZID:Own BEGIN:STANDARD DTSTART:16010101T030000 TZOFFSETFROM:+0200 "
    "TZOFFSETTO:+0100 RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10 END:STANDARD BEGIN:DAYLIGHT "
    "DTSTART:16010101T020000 TZOFFSETFROM:+0100 TZOFFSETTO:+0200 "
    "RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3 END:DAYLIGHT END:VTIMEZONE"
)


def calendar(*events):
    return ical.parse(ics(*(f"UID:a {it}" for it in events), head=OWN_ZONE))


def starts(parsed):
    found, problems = expand(parsed, YEAR, BERLIN)
    assert not problems
    return " ".join(f"{it.start:%m%dT%H%M}" for it in found)


@pytest.mark.parametrize(
    ("events", "in_utc"),
    [
        ([f"{DAILY};UNTIL=20260329T070000Z"], "0328T0800 0329T0700"),
        ([f"{DAILY};UNTIL=20260329T065959Z"], "0328T0800"),
        ([f"{DAILY};UNTIL=20260329"], "0328T0800 0329T0700"),
        ([f"{DAILY};UNTIL=20260329T083000"], "0328T0800"),
        ([f"{DAILY};COUNT=3 EXDATE:20260329T070000Z EXDATE;VALUE=DATE:20260330"], "0328T0800"),
        ([f"{DAILY};BYDAY=MO;COUNT=2"], "0328T0800 0330T0700"),
        ([f"{DAILY};COUNT=1 RDATE:20260501T100000Z,20260328T080000Z"], "0328T0800 0501T1000"),
        ([f"{DAILY};BYMONTH=2;BYMONTHDAY=30"], "0328T0800"),
        (["DTSTART:20260701T090000"], "0701T0700"),
        (["DTSTART;VALUE=DATE:20251230 DTEND;VALUE=DATE:20260103"], "1229T2300"),
        (["DTSTART;VALUE=DATE:16040701 RRULE:FREQ=YEARLY"], "0630T2200"),
        (["DTSTART;TZID=Tokyo Standard Time:20260701T090000"], "0701T0000"),
        (["DTSTART;TZID=/example.org/1/Asia/Tokyo:20260701T090000"], "0701T0000"),
        *(
            ([f"DTSTART;TZID={zone}:2026{day}T023000 RRULE:FREQ=DAILY;COUNT=3"], expected)
            for zone in ("Europe/Berlin", "Own")
            for day, expected in [
                ("0328", "0328T0130 0329T0130 0330T0030"),
                ("1024", "1024T0030 1025T0030 1026T0130"),
            ]
        ),
        (
            [f"{DAILY};COUNT=2", "RECURRENCE-ID:20260329T070000Z DTSTART:20280101T000000Z"],
            "0328T0800",
        ),
        ([f"{DAILY};COUNT=2", f"RECURRENCE-ID{AT}0328T090000 STATUS:CANCELLED"], "0329T0700"),
        (
            [
                "DTSTART:20200101T090000Z RRULE:FREQ=DAILY;COUNT=2",
                "RECURRENCE-ID:20200102T090000Z DTSTART:20260601T100000Z",
            ],
            "0601T1000",
        ),
        (
            [
                f"{DAILY};COUNT=3",
                f"RECURRENCE-ID;RANGE=THISANDFUTURE{AT}0329T090000 DTSTART{AT}0429T120000",
            ],
            "0328T0800 0429T1000 0430T1000",
        ),
    ],
)
def test_when_events_take_place(events, in_utc):
    assert starts(calendar(*events)) == in_utc


@pytest.mark.parametrize(("length", "hours"), [("P1D", 23), ("PT24H", 24)])
def test_a_day_is_not_always_24_hours(length, hours):
    (found,), _ = expand(calendar(f"DTSTART{AT}0328T090000 DURATION:{length}"), YEAR, BERLIN)
    assert found.end - found.start == timedelta(hours=hours)


@pytest.mark.parametrize(
    "bad",
    [
        "DTSTART:20261345T000000",
        "SUMMARY:Nothing",
        f"{DAILY};INTERVAL=0",
        f"{DAILY} DURATION:P99999999999D",
        "DTSTART:20260101T000000Z RRULE:FREQ=SECONDLY",
        "DTSTART:20260102T000000Z DTEND:20260101T000000Z",
    ],
)
def test_a_bad_event_costs_only_itself(bad):
    text = ics(f"UID:a {bad}", f"UID:b {DAILY};COUNT=1")
    found, problems = expand(ical.parse(text), YEAR, BERLIN)
    assert [it.series.uid for it in found] == ["b"] and len(problems) == 1


def test_a_cut_file_and_an_unknown_zone_are_reported():
    text = ics("UID:a DTSTART;TZID=Mars:20260701T090000")
    found, problems = expand(ical.parse(text[:-15]), YEAR, BERLIN)
    assert len(found) == 1 and "cut short" in problems[0].reason and "Mars" in problems[1].reason


def test_long_lines_come_back_as_they_were():
    parsed = calendar(f'{DAILY} X-ODD;A="b:c":{"é😀" * 60}')
    assert max(len(it.decode().encode()) for it in parsed.encode().splitlines()) <= 75
    assert ical.parse(parsed.encode()).children[1].text("X-ODD") == "é😀" * 60


def test_rules_agree_with_dateutil_reading_them_whole():
    chance = random.Random(0)
    forms = [
        "DAILY", "DAILY;BYDAY=MO,FR;BYHOUR=8,20", "WEEKLY", "WEEKLY;BYDAY=SU,TU;WKST=SU",
        "MONTHLY", "MONTHLY;BYDAY=2TU,-1FR", "MONTHLY;BYMONTHDAY=-1,15", "YEARLY",
        "YEARLY;BYYEARDAY=100,-1",
        "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "YEARLY;BYWEEKNO=20;BYDAY=MO",
        "HOURLY;BYDAY=SA",
    ]  # fmt: skip
    for form in forms * 5:
        text = f"FREQ={form};INTERVAL={chance.randint(1, 5)}"
        start = datetime(2024, 1, 1) + timedelta(hours=chance.randrange(9000))
        low = start + timedelta(days=chance.randrange(1, 400))
        high = low + timedelta(days=800)
        whole = takewhile(high.__ge__, rrulestr(text, dtstart=start))
        assert list(Rule.parse(text).between(start, low, high)) == [it for it in whole if it >= low]


@pytest.mark.parametrize("ending", ["COUNT=7", "UNTIL=20260430", "UNTIL=20260428T210000Z"])
@pytest.mark.parametrize("rule", ["WEEKLY;INTERVAL=2;BYDAY=SU,TU", "WEEKLY", "DAILY;INTERVAL=5"])
@pytest.mark.parametrize("scope", ["one", "following", "series"])
def test_a_move_shifts_its_scope_and_nothing_else(rule, ending, scope):
    def walls(*parts):
        found = (
            it
            for part in parts
            if part
            for it in expand(ical.parse(part.encode()), YEAR, BERLIN)[0]
        )
        return sorted(it.start.astimezone(BERLIN).replace(tzinfo=None) for it in found)

    old = calendar(f"DTSTART{AT}0317T220000 DURATION:PT1H RRULE:FREQ={rule};{ending}")
    before, shift = walls(old), timedelta(days=1, hours=9)
    chosen = expand(old, YEAR, BERLIN)[0][2]
    edit = edits.change(
        old, chosen, scope, edits.Changes(start=chosen.begins.at(before[2] + shift))
    )
    moved = {"one": before[2:3], "following": before[2:], "series": before}[scope]
    assert walls(edit.kept, edit.added) == sorted(
        it + shift if it in moved else it for it in before
    )


def test_a_series_change_spares_what_was_changed_singly():
    single = f"RECURRENCE-ID{AT}0329T090000 DTSTART{AT}0329T150000 SUMMARY:Own"
    old = calendar(f"{DAILY};COUNT=3 SUMMARY:Old", single)
    chosen = expand(old, YEAR, BERLIN)[0][0]
    changes = edits.Changes(title="New", start=chosen.begins.at(datetime(2026, 3, 28, 10)))
    new = edits.change(old, chosen, "series", changes).kept
    assert starts(new) == "0328T0900 0329T1300 0330T0800"
    assert [it.title for it in expand(new, YEAR, BERLIN)[0]] == ["New", "Own", "New"]
