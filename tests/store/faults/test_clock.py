"""A clock that was briefly ahead leaves nothing blocked, postponed or deleted."""

import asyncio
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from byline.core.conversation import Failure, Receipt, timestamp
from byline.core.conversation import receipt as receipts
from byline.core.system import steady_clock
from byline.core.system.steady_clock import advanced, started
from byline.core.system.timetable import latest_next_time, next_time
from byline.proxy import maintenance
from byline.server import scheduler
from byline.server.reports.budgets import allowances
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from byline.store.ledger import captures, lanes, retention
from byline.store.ledger.receipts import find_receipts, verify
from byline.store.sessions.records import list_sessions, set_fields
from byline.store.sessions.schedules import Schedule, add_schedule, list_schedules
from byline.store.training import consents
from tests.doubles import refusal
from tests.proxy.harness import Gateway, hello
from tests.servers import either_database
from tests.store.faults.support import ask, new_token
from tests.support import eventually, record

HOUR, DAY = 3600, 86_400
KIMI = "moonshot/kimi-k3"
PRICE = f'[models."{KIMI}"]\nprice = {{ input = 0, output = 50_000 }}\n'  # A dollar a reply.


class _FromTime(datetime):
    @classmethod
    def now(cls, zone=None):
        return datetime.fromtimestamp(time.time(), zone)


@contextmanager
def clock_off_by(seconds):
    real = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: real() + seconds)
        for module in (receipts, retention, steady_clock):
            patch.setattr(module, "datetime", _FromTime)
        yield


@pytest.fixture
def gateway(home):
    with closing(Gateway(home)) as gateway:
        gateway.lane("moonshot")
        yield gateway


def statuses(gateway, count=1):
    return [ask(gateway, gateway.lanes["moonshot"]).status for _ in range(count)]


@pytest.mark.slow
@either_database
@pytest.mark.parametrize("limit", ["day = 2", "month = 2", "per_minute = 2"])
def test_what_was_spent_in_the_future_does_not_block_today(gateway, limit):
    gateway.configure(f"{PRICE}[budget]\n{limit}")
    with clock_off_by(40 * DAY):
        assert statuses(gateway, 3) == [200, 200, 429]
    settings = gateway._server.services.policy.current()
    assert not any(it.spent for it in gateway.database.query(lambda d: allowances(settings, d)))
    assert statuses(gateway, 3) == [200, 200, 429]


@pytest.mark.parametrize("ahead", [HOUR, 40 * DAY])
def test_a_cooldown_from_the_future_turns_no_call_away(gateway, ahead):
    double = gateway.lanes["moonshot"]
    gateway.configure(f'[routes.r]\nmodels = ["{double.name}"]')
    double.script = [refusal(429, "Slow down", {"retry-after": "500"})]
    with clock_off_by(ahead):
        assert [gateway.send("chat", hello("chat", "r")).status for _ in range(2)] == [429, 429]
    assert ask(gateway, double, "r").status == 200
    gateway.database.change(lanes.start_cooldown, double.name, Failure("server", "Oops"), 30)
    (cooldown,) = gateway.database.query(lanes.cooling).values()
    assert cooldown.seconds <= 30 and cooldown.cause == "a failure (server)"


def test_a_far_off_cooldown_that_the_release_left_is_ignored(gateway):
    for target, seconds in (("near", HOUR), ("far", 40 * DAY)):
        row = target, time.time() + seconds
        gateway.sql("INSERT INTO cooldowns VALUES (?, ?, 'a failure (quota)', TRUE)", *row)
    assert list(gateway.database.query(lanes.cooling)) == ["near"]


def test_a_schedule_that_ran_in_the_future_is_due_again_at_its_next_real_time(home):
    now = datetime(2030, 1, 1, 12, tzinfo=UTC)
    tomorrow = timestamp(datetime(2030, 1, 2, 8, 30, tzinfo=UTC))
    far_off = timestamp(now + timedelta(days=90))

    async def tick(database, moment):
        found = list_schedules(database)
        with AsyncStore(database) as store:
            for schedule in found:
                await scheduler._start_if_due(store, schedule, moment)
        return {it.id: it.next for it in list_schedules(database)}

    with Database(home.store) as database:
        for name, cron, due in (("daily", "30 8 * * *", tomorrow), ("once", None, far_off)):
            add_schedule(database, Schedule(name, "Go", "/w", None, False, cron, "UTC", due))
        assert asyncio.run(tick(database, now + timedelta(days=30)))["daily"] > "2030-01-31"
        (session,) = list_sessions(database)
        with database.write() as connection:
            set_fields(connection, session.id, active=None)
        assert asyncio.run(tick(database, now)) == {"daily": tomorrow, "once": far_off}
        assert len(list_sessions(database)) == 1
        assert list_schedules(database)[0].last_session == session.id


@pytest.mark.parametrize("cron", ["30 8 * * *", "* * * * *", "30 8 1 1 *"])
def test_a_clock_that_is_set_back_by_seconds_repeats_no_run(cron):
    ran = datetime(2030, 1, 1, 8, 30, tzinfo=UTC)
    due = next_time(cron, "UTC", ran)
    assert latest_next_time(cron, "UTC", ran - timedelta(seconds=5)) >= due


def add_receipts(home, *offsets):
    with Database(home.store) as database, database.liveness(home.run) as liveness:
        for offset in offsets:
            with clock_off_by(offset * DAY):
                facts = {"requested": "m", "lane": "a", "model": "a/m", "reason": ""}
                receipt = Receipt(id=str(offset), time=timestamp(), status="ok", **facts)
                record(database, liveness, receipt)
                database.change(captures.capture, receipt.id, {}, None)


def kept_by_a_proxy(home, token, monkeypatch):
    """The receipts and the captures that are left once a proxy has started and purged."""
    results, purge_some = [], maintenance._purge_some

    def watched(*arguments):
        results.append(purge_some(*arguments))
        return results[-1]

    with monkeypatch.context() as patch:
        patch.setattr(maintenance, "_purge_some", watched)
        with closing(Gateway(home, token)) as gateway:
            eventually(lambda: False in results)
            assert verify(gateway.database).problems == []
            captured = {it for (it,) in gateway.sql("SELECT receipt FROM captures")}
            return {it.id for it in find_receipts(gateway.database)}, captured


@pytest.fixture
def token(home):
    with home.config.open("a") as config:
        config.write("[proxy]\nreceipt_days = 30\n")
    return new_token(home)


@pytest.mark.slow
@either_database
@pytest.mark.parametrize("has_read_the_clock", [False, True])
def test_retention_deletes_only_what_is_really_old(home, token, monkeypatch, has_read_the_clock):
    add_receipts(home, -40, -20, 0)
    if has_read_the_clock:
        steady_clock.read_clock(home.clock, None)
    with clock_off_by(400 * DAY):
        for _ in range(2):
            assert kept_by_a_proxy(home, token, monkeypatch) == ({"-20", "0"}, {"-20", "0"})
        add_receipts(home, 0.5)  # A row with the wrong date is no proof that the date has come.
        assert kept_by_a_proxy(home, token, monkeypatch)[0] == {"-20", "0", "0.5"}


@pytest.mark.slow
@either_database
def test_a_row_from_the_future_does_not_stop_retention(home, token, monkeypatch):
    add_receipts(home, 400, -50, 401, -40, 402, 0)
    assert kept_by_a_proxy(home, token, monkeypatch)[0] == {"402", "0"}
    with Database(home.store) as database:
        assert not database.change(retention.purge, 30, datetime.now(UTC) + timedelta(days=29))
        assert database.change(retention.purge, 30, datetime.now(UTC) + timedelta(days=31))
        assert database.query(lambda driver: driver.run("SELECT * FROM captures")) == []


def test_a_home_that_began_in_the_future_is_safe_from_a_second_jump(home, token, monkeypatch):
    with clock_off_by(400 * DAY):
        kept_by_a_proxy(home, token, monkeypatch)
    add_receipts(home, 0)
    kept_by_a_proxy(home, token, monkeypatch)
    with clock_off_by(400 * DAY):
        assert kept_by_a_proxy(home, token, monkeypatch) == ({"0"}, {"0"})


def test_a_clock_that_is_briefly_behind_costs_no_capture(home, token, monkeypatch):
    add_receipts(home, 0)
    kept_by_a_proxy(home, token, monkeypatch)
    with clock_off_by(-4000 * DAY):
        kept_by_a_proxy(home, token, monkeypatch)
    assert kept_by_a_proxy(home, token, monkeypatch) == ({"0"}, {"0"})


@pytest.mark.parametrize("jump_at", range(0, 72, 4))
def test_a_jump_of_under_a_day_is_never_believed_whenever_it_comes(jump_at):
    clock = started(0, 0, None)
    for hour in range(1, 120):
        error = 400 * DAY if jump_at < hour <= jump_at + 23 else 0
        clock = advanced(clock, hour * HOUR + error, hour * HOUR)
        assert clock.believed == hour * HOUR


def test_time_for_which_the_machine_was_off_is_believed_in_the_end():
    clock = started(0, 100 * DAY, None)
    for day in range(6):  # It is on for eight hours a day.
        for hour in range(1, 9):
            clock = advanced(clock, (60 + day) * DAY + hour * HOUR, hour * HOUR)
    assert 60 * DAY < clock.believed < 66 * DAY


@pytest.mark.parametrize("text", ["", "[]", '{"believed": "soon"}'])
def test_a_damaged_record_of_the_clock_falls_back_on_the_last_activity(home, text):
    home.clock.write_text(text)
    assert steady_clock.read_clock(home.clock, 1000.0).believed == 1000


@either_database
def test_consent_given_while_the_clock_was_ahead_can_be_withdrawn(home):
    with Database(home.store) as database:
        with clock_off_by(30 * DAY), pytest.MonkeyPatch.context() as patch:
            patch.setattr(consents, "datetime", _FromTime)
            for _ in range(2):
                database.change(consents.say, "everyone", True)
        database.change(consents.say, "everyone", False)
        assert not database.query(consents.consent_of, ["everyone"]).stands
