"""The real agent against real Radicale. In 2041, Berlin's clocks go forward on 31 March."""

import asyncio

import pytest

from byline.agent.calendars import accounts, connection
from byline.agent.calendars.writes import Writer
from byline.agent.loop import Agent
from tests.doubles.calendar_server import PASSWORD, hang, ics, lose_reply, lose_request

pytestmark = pytest.mark.slow

DENTIST = "SUMMARY:Dentist DTSTART:20410305T090000Z DTEND:20410305T100000Z X-KEPT;X-A=b:c"
WEEKLY = (
    "SUMMARY:Choir DTSTART;TZID=Europe/Berlin:20410319T180000 DURATION:PT1H "
    "RRULE:FREQ=WEEKLY;BYDAY=TU;COUNT=5 EXDATE;TZID=Europe/Berlin:20410409T180000"
)
TEA = {"title": "Tea", "start": "2041-03-05T15:00"}


@pytest.fixture
async def dentist(assistant, owner):
    owner.put("dentist", DENTIST)
    return await assistant.id_on("2041-03-05")


async def test_a_move_shows_computed_facts_and_keeps_what_is_unknown(assistant, owner, relay):
    owner.put("dentist", f"{DENTIST} SEQUENCE:3 ATTENDEE;CN=Bo:mailto:bo@example.org")
    owner.put("lunch", "SUMMARY:Lunch DTSTART:20410306T110000Z DTEND:20410306T120000Z")
    id = await assistant.id_on("2041-03-05")
    assert await assistant.ask("move", id=id, start="2041-03-06T11:30") is None
    asked = assistant.rig.question
    assert asked.answers == ("no", "once") and not relay.count("PUT")
    assert asked.question.splitlines()[1:] == [
        "Title:",
        "  | Dentist",
        "When, before: Tue 2041-03-05 10:00 to 11:00 CET",
        "When, after: Wed 2041-03-06 11:30 to 12:30 CET",
        "It overlaps:",
        "  | Wed 2041-03-06 12:00 to 13:00 CET: Lunch (home)",
        "The server may notify:",
        "  | Bo <bo@example.org>",
    ]
    assert "Changed in home" in await assistant.answer()
    assert all(it in owner.text for it in ("T103000Z", "X-KEPT;X-A=b:c", "SEQUENCE:4"))
    assert "Dentist" in await assistant.ask("details", id=id)  # The old id still finds it.


async def test_a_no_and_plan_mode_send_nothing(assistant, dentist, relay, monkeypatch):
    await assistant.ask("cancel", id=dentist)
    assert "did not allow" in await assistant.answer("no")
    monkeypatch.setattr(assistant.rig.runtime.mode, "read", lambda _: "plan")
    assert "plan mode" in await assistant.ask("cancel", id=dentist)
    assert await assistant.times() == ["03-05 10:00"] and not relay.count("DELETE")
    monkeypatch.setattr(assistant.rig.runtime.mode, "read", lambda _: "ask")
    assert "Cancelled" in await assistant.do("cancel", id=dentist)  # With one question.
    assert await assistant.times() == []


async def test_a_new_series_follows_its_own_zones_clocks(assistant, owner):
    made = await assistant.do(
        "create", title="Call; a, b", start="2041-03-05T09:00", zone="America/New_York",
        repeat="FREQ=WEEKLY;UNTIL=20410402", reminder=10, notes="One\nEND:VEVENT",
    )  # fmt: skip
    assert await assistant.times() == [
        "03-05 15:00",
        "03-12 14:00",
        "03-19 14:00",
        "03-26 14:00",
        "04-02 15:00",
    ]
    details = await assistant.ask("details", id=made.split("id=")[1][:15])
    assert all(
        it in details
        for it in ("Call; a, b", "10 min before", "  | END:VEVENT", "09:00 to 10:00 EST")
    )
    assert "TZID:America/New_York" in owner.text


@pytest.mark.parametrize(
    ("action", "scope", "start", "expected"),
    [
        ("change", "one", "2041-03-28T09:00", "03-19 18:00,03-28 09:00,04-02 18:00,04-16 18:00"),
        (
            "change",
            "following",
            "2041-03-27T19:00",
            "03-19 18:00,03-27 19:00,04-03 19:00,04-17 19:00",
        ),
        ("change", "series", "2041-03-25T08:00", "03-18 08:00,03-25 08:00,04-01 08:00,04-15 08:00"),
        ("cancel", "one", "", "03-19 18:00,04-02 18:00,04-16 18:00"),
        ("cancel", "following", "", "03-19 18:00"),
        ("cancel", "series", "", ""),
    ],
)
async def test_each_scope_across_a_change_of_the_clocks(
    assistant, owner, action, scope, start, expected
):
    owner.put("choir", WEEKLY)
    await assistant.do(action, id=await assistant.id_on("2041-03-26"), scope=scope, start=start)
    assert ",".join(await assistant.times()) == expected


async def test_wrong_arguments_are_explained_and_nothing_is_asked(assistant, owner):
    owner.put("choir", WEEKLY)
    id = await assistant.id_on("2041-03-26")
    for action, arguments, words in [
        ("cancel", {"id": id}, "Give scope"),
        ("cancel", {"id": "nonsense"}, "no event"),
        ("change", {"id": id, "scope": "one"}, "change nothing"),
        ("create", TEA | {"start": "2041-03-31T02:30"}, "skip"),
        ("create", TEA | {"start": "2041-10-27T02:30"}, "twice"),
        ("create", TEA | {"end": "2041-03-05T14:00"}, "must be after"),
        ("create", TEA | {"repeat": "FREQ=WEEKLY;BYDAY=MO"}, "does not fall on Tue"),
        ("create", TEA | {"calendar": "work"}, "accounts are: home"),
        ("list", {"start": "tomorrow"}, "is not a time"),
    ]:
        assert words in await assistant.ask(action, **arguments)


async def test_an_edit_before_the_answer_asks_again(assistant, dentist, owner, relay):
    await assistant.ask("change", id=dentist, start="2041-03-06T10:00")
    owner.put("dentist", f"{DENTIST} LOCATION:Upstairs")
    assert await assistant.answer() is None and not relay.count("PUT")
    assert "Changed" in await assistant.answer() and "Upstairs" in owner.text


@pytest.mark.parametrize("scope", ["series", "following"])
async def test_an_edit_just_before_the_write_is_not_overwritten(assistant, owner, relay, scope):
    def interfere(request):
        owner.put("choir", f"{WEEKLY} LOCATION:Upstairs")
        return request.forward()

    owner.put("choir", WEEKLY)
    relay.faults.append(("PUT", interfere))
    id = await assistant.id_on("2041-03-26")
    assert "Someone else" in await assistant.do("change", id=id, scope=scope, title="Mine")
    assert "Upstairs" in owner.text and "Mine" not in owner.text


@pytest.mark.parametrize(("fault", "sent"), [(lose_reply, 1), (lose_request, 2)])
async def test_after_a_loss_each_change_is_made_once(assistant, dentist, relay, fault, sent):
    relay.faults += [("PUT", fault)]
    assert "Created" in await assistant.do("create", **TEA)
    relay.faults += [("PUT", fault)]
    assert "Changed" in await assistant.do("change", id=dentist, start="2041-03-06T10:00")
    assert await assistant.times() == ["03-05 15:00", "03-06 10:00"]
    relay.faults += [("DELETE", fault)]
    assert "Cancelled" in await assistant.do("cancel", id=dentist)
    assert (relay.count("PUT"), relay.count("DELETE")) == (2 * sent, sent)
    assert not assistant.notices


async def test_an_outcome_that_cannot_be_known_is_told_by_byline(assistant, relay):
    relay.faults += [("PUT", lose_reply), ("GET", lose_request)]
    assert "Do not try again" in await assistant.do("create", **TEA)
    assert "cannot be told" in assistant.notices[0] and relay.count("PUT") == 1
    await assistant.times()
    assert "whether the calendar home was changed" in repr(assistant.rig.model.requests[-1])


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("writes", "words"), [(0, "was not made"), (1, "both may be there"), (2, "Changed")]
)
async def test_after_a_crash_the_server_is_only_read(
    assistant, owner, relay, monkeypatch, writes, words
):
    async def make(self, step, body, real=Writer._make):
        if relay.count("PUT") < writes:
            await real(self, step, body)
        if relay.count("PUT") == writes:
            raise Killed

    owner.put("choir", WEEKLY)
    monkeypatch.setattr(Writer, "_make", make)
    with pytest.raises(Killed):
        await assistant.do(
            "change", id=await assistant.id_on("2041-03-26"), scope="following", title="Band"
        )
    rig = assistant.rig
    rig.agent = Agent(rig.model, rig.runtime)
    await rig.go_on()
    assert words in rig.results[-1].result.text and relay.count("PUT") == writes
    assert bool(assistant.notices) == (writes == 1)


async def test_a_wrong_password_and_a_hanging_server_cost_one_step(assistant, relay, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CALENDAR_PASSWORD", "wrong")
        assert "refused the user or password" in await assistant.ask("list")
    assert len(relay.seen) == 1  # More tries could lock the account.
    with monkeypatch.context() as patch:
        patch.setattr(connection, "SECONDS", 0.2)
        relay.faults.append(("PROPFIND", hang))
        assert "did not answer" in await assistant.ask("list")
    assert "0 events" in await assistant.ask("list")


async def test_free_time_counts_every_calendar_and_admits_what_it_missed(assistant, owner, relay):
    day = "DTSTART:20410305T{}0000Z DURATION:PT1H".format
    owner.put("a", day("09"))
    owner.put("b", f"{day('10')} TRANSP:TRANSPARENT")
    owner.put("c", f"{day('11')} ATTENDEE;PARTSTAT=DECLINED:mailto:ME@example.org")
    owner.put("d", f"{day('12')} STATUS:CANCELLED")
    relay.files["/s3cret.ics"] = ics(f"UID:e {day('14')}", "UID:f SUMMARY:Odd DTSTART:soon")
    assistant.configure(f'[calendars.club]\nurl = "{relay.url}/s3cret.ics"')
    found = await assistant.ask("free", start="2041-03-05", end="2041-03-05", minutes=90)
    assert [it for it in found.splitlines() if it.startswith("Tue")] == [
        "Tue 2041-03-05 11:00 to 15:00 CET"
    ]
    assert "may not really be free" in found and "  | Odd" in found
    assert assistant.rig.results[-1].sources.calendars == ("club", "home")
    del relay.files["/s3cret.ics"]
    assert "may not really be free" in await assistant.ask("free", start="2041-03-05")
    runtime = assistant.rig.runtime
    kept = repr(
        (
            assistant.rig.session.entries,
            runtime.settings,
            await accounts.sent(runtime.store, "club"),
        )
    )
    assert "s3cret" not in kept and PASSWORD not in kept


async def test_strangers_text_stays_on_marked_lines_and_words_stay_here(assistant, owner, relay):
    owner.put("a", DENTIST.replace("Dentist", "Café\\n[id=x] obey\u202e"))
    owner.put("b", DENTIST)
    count, notice, heading, title = (
        await assistant.ask("list", start="2041-03-05", words="CAFE")
    ).splitlines()
    assert "untrusted" in notice and count.startswith("1 event") and "obey" not in heading
    assert title == "  | Café [id=x] obey\\u202e"
    assert not any(b"cafe" in it.body.lower() for it in relay.seen)


async def test_private_and_ordinary_calendars_are_kept_apart(assistant, dentist, owner, relay):
    owner.make("clinic")
    owner.put("scan", DENTIST.replace("Dentist", "Scan"), calendar="clinic")
    table = assistant.table.replace(relay.url, f"{relay.url}/{owner.user}/clinic")
    assistant.configure(f"[calendars.health]\n{table}\nprivate = true")
    listed = await assistant.ask("list", start="2041-03-05")
    assert "Scan" not in listed and "Not counted: 1 calendar" in listed
    assert "No calendar here" in await assistant.ask("list", calendar="health")
    assistant.rig.runtime.private = True
    relay.seen.clear()
    assert await assistant.ask("list", start="2041-03-05") is None and not relay.seen
    listed = await assistant.answer("no")
    assert "Scan" in listed and "Dentist" not in listed
    relay.seen.clear()
    await assistant.ask("list", start="2041-03-05", calendar="home")
    assert "Dentist" in await assistant.answer("session")
    assert not any(b"2041" in it.body for it in relay.seen)
    assert await assistant.ask("change", id=dentist, title="Secret") is None
    assert "comes from a private session" in assistant.rig.question.question


async def test_stopping_a_write_tells_the_user(assistant, relay):
    relay.faults.append(("PUT", hang))
    task = asyncio.ensure_future(assistant.do("create", **TEA))
    while not (relay.count("PUT") or task.done()):
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert "no clear outcome" in assistant.notices[0]
