"""Who waits for whom on PostgreSQL. Locks are held until the others finish, so nothing is timed."""

import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psycopg
import pytest

from byline.core.config import Home
from byline.core.config.settings import Budget
from byline.core.conversation import Message, Receipt, timestamp
from byline.llm.routing.reasoning_lookup import Clues, StoredReasoning
from byline.proxy import maintenance
from byline.proxy.postgres_recorder import PostgresRecorder
from byline.server.switches import kill
from byline.store import Database, StoreError
from byline.store.access.tokens import create_token, find_token, revoke_token
from byline.store.db import guard_file, libpq
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_session
from byline.store.db.pipeline import PipelinedDriver
from byline.store.db.reader import Reader
from byline.store.ledger import budgets, lanes, reasoning_store, retention
from byline.store.ledger.postgres_writer import Job, PostgresLedger
from byline.store.ledger.receipts import verify
from byline.store.ledger.spending import calls_by_model
from byline.store.ledger.writer import Ledger
from byline.store.sessions.notifications import notifications_after, notify
from byline.store.sessions.transcripts import Lease, Row
from byline.store.training import consents
from tests.doubles import Turn
from tests.evals.experiments.records import made, store
from tests.proxy.harness import Gateway, hello
from tests.servers import on_postgres
from tests.support import PATIENCE, create_session, eventually

pytestmark = pytest.mark.slow


class Replicas:
    def __init__(self, one, two, double):
        self.one, self.two, self.double, self.database = one, two, double, one.database
        self.tokens = {it: create_token(self.database, it, False) for it in ("a", "b")}

    def configure(self, more=""):
        price = "price = { input = 0, output = 50_000 }"  # $1 a reply.
        for gateway in (self.one, self.two):
            gateway.configure(f'[models."{self.double.name}"]\n{price}\n{more}')

    def ask(self, gateway, token, model=None):
        body = hello("chat", model or self.double.name, max_tokens=20)
        return gateway.send("chat", body, {"authorization": f"Bearer {self.tokens[token]}"}).status

    def both_answer(self, token="b"):
        return [self.ask(it, token) for it in (self.one, self.two)] == [200, 200]

    def has_a_waiter(self):
        return self.one.sql("SELECT 1 FROM pg_locks WHERE NOT granted")

    def transact(self, write, liveness):
        with PipelinedDriver(self.database) as driver:
            return PostgresLedger(driver, liveness).transact([Job(write)])[0]

    def liveness(self):
        return self.database.liveness(self.one.home.run)

    def receipt(self, name):
        known = {"token": "b", "lane": "moonshot", "model": self.double.name, "status": "ok"}
        return Receipt(id=name, time=timestamp(), requested="", reason="", **known)

    def close_later(self, name):
        """As the first proxy does when the store has failed it."""

        def write(batch):
            if batch.is_open(name):
                batch.close(self.receipt(name))

        self.one._server.services.unclosed.append(write)

    def recover(self):
        services = self.one._server.services
        nobody_died = SimpleNamespace(has_dead_writers=lambda _: False)
        loop = services.recorder._writing.get_loop()
        return asyncio.run_coroutine_threadsafe(maintenance.recover(services, nobody_died), loop)

    def entries(self, name):
        return sorted(
            it for (it,) in self.one.sql("SELECT entry FROM ledger WHERE receipt = ?", name)
        )

    @contextmanager
    def stalled(self, write):
        """A third proxy's transaction, which stops short of its commit."""
        has_written, go_on = threading.Event(), threading.Event()

        def stall(batch):
            write(batch)
            batch.driver.run("SELECT 1")
            has_written.set()
            go_on.wait()

        with self.liveness() as liveness, ThreadPoolExecutor() as pool:
            committed = pool.submit(self.transact, stall, liveness)
            try:
                assert has_written.wait(PATIENCE)
                yield
            finally:
                go_on.set()
            committed.result()


@pytest.fixture(scope="module")
def shared(postgres, tmp_path_factory, cache):
    home = Home(tmp_path_factory.mktemp("one"), cache)
    home.config.write_text(f'database = "{postgres.new_database()}"\n')
    double = (one := Gateway(home)).lane("moonshot")
    root = shutil.copytree(home.root, tmp_path_factory.mktemp("two") / "home")
    two = Gateway(Home(root, cache), one.token)
    two._settings = one._settings
    assert [it.send("/healthz", method="GET").status for it in (one, two)] == [200, 200]
    yield Replicas(one, two, double)
    two.close()
    one.close()


@pytest.fixture
def replicas(shared):
    for table in ("spending", "admissions", "cooldowns"):
        shared.one.sql(f"DELETE FROM {table}")
    shared.configure()
    shared.double.reset()
    shared.double.script = [Turn("Hi")] * 60
    yield shared
    assert verify(shared.database).problems == []


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as pool:
        yield pool


def test_a_call_that_waits_for_its_budget_holds_up_no_other(replicas, pool):
    replicas.configure("[budgets.a]\nday = 9\n[budgets.b]\nday = 9\nper_minute = 9")
    with replicas.stalled(lambda batch: lock(batch.driver, "budget a")):
        stuck = pool.submit(replicas.ask, replicas.one, "a")
        eventually(lambda: replicas.one._server.services.under_way)
        assert replicas.both_answer() and replicas.both_answer()
        assert not stuck.done() and len(replicas.double.requests) == 4
    assert stuck.result() == 200


def test_a_call_that_meets_a_locked_row_holds_up_no_other(replicas, pool):
    model = f"{replicas.double.name}-other"
    replicas.double.models = [*replicas.double.models, model.partition("/")[2]]
    replicas.one.sql("INSERT INTO cooldowns VALUES (?, 0, '', FALSE)", model)
    with Driver(replicas.database) as driver, driver.transaction():
        driver.run("SELECT 1 FROM cooldowns FOR UPDATE")
        stuck = pool.submit(replicas.ask, replicas.one, "a", model)
        eventually(lambda: replicas.one._server.services.recorder._apart)
        assert replicas.both_answer() and not stuck.done()
    assert stuck.result() == 200


def test_calls_do_not_wait_for_a_proxy_that_is_adding_to_the_same_total(replicas):
    assert replicas.both_answer()

    def call(batch):
        batch.open(receipt := replicas.receipt("r-total"))
        batch.close(receipt)

    with replicas.stalled(call):
        assert replicas.both_answer()
    assert calls_by_model(replicas.database) == {replicas.double.name: 5}


def test_calls_wait_for_neither_an_administrator_nor_the_agent(replicas):
    session = create_session(replicas.database)
    with replicas.database.write_guards():
        assert replicas.both_answer()
    with replicas.database.write(of_session(session)):
        assert replicas.both_answer()


def test_calls_do_not_wait_while_their_own_chain_is_pruned(replicas):
    assert replicas.both_answer()
    later = datetime.now(UTC) + timedelta(days=2)
    with Driver(replicas.database) as driver, driver.transaction("chain"):
        while span := retention.expired_span(driver, 1, later):
            retention.remove(driver, span)
        assert driver.run("SELECT count(*) FROM ledger") == [(0,)]
        assert replicas.both_answer()
    assert len(replicas.one.receipts()) == 2


@pytest.mark.parametrize(
    "budget", ["[budget]\nday = 5", "[budgets.a]\nmonth = 5", "[budgets.a]\nper_minute = 5"]
)
def test_a_crowd_on_both_replicas_gets_exactly_the_budget(replicas, pool, budget):
    replicas.configure(budget)
    gateways = [replicas.one, replicas.two] * 12
    statuses = sorted(pool.map(lambda it: replicas.ask(it, "a"), gateways))
    assert statuses == [200] * 5 + [429] * 19
    assert len(replicas.double.requests) == 5 and replicas.one.sql("SELECT * FROM holds") == []


@pytest.mark.parametrize("budget", [Budget(day=3), Budget(per_minute=3)])
@pytest.mark.parametrize("owner", [None, "b"])
def test_calls_in_one_transaction_count_against_each_other(replicas, owner, budget):
    reservation = budgets.Reservation([(owner, budget)], most=1, is_new=True)

    def admit_five(batch):
        receipts = [replicas.receipt(f"r-{number}") for number in range(5)]
        return [budgets.admit(batch.driver, it, reservation) is None for it in receipts]

    with replicas.liveness() as liveness:
        assert replicas.transact(admit_five, liveness) == [True] * 3 + [False] * 2
    replicas.one.sql("DELETE FROM holds")


def test_a_kill_returns_only_after_the_transactions_that_missed_it(replicas, pool):
    try:
        with replicas.stalled(lambda batch: lanes.switches(batch.driver)):
            killing = pool.submit(kill, replicas.database, "lane:moonshot", "")
            eventually(lambda: replicas.database.query(lanes.switches))
            assert [replicas.ask(it, "b") for it in (replicas.one, replicas.two)] == [403, 403]
            assert not killing.done()
        killing.result()
    finally:
        replicas.database.change(lanes.switch, "revive", "lane:moonshot", "")


def test_no_call_opens_after_a_kill_in_the_midst_of_a_crowd(replicas, pool):
    sent = "SELECT count(*) FROM ledger o WHERE entry = 'opened' AND NOT EXISTS "
    sent += "(SELECT 1 FROM ledger WHERE receipt = o.receipt AND status = 'refused')"
    replicas.double.script *= 100

    def until_refused(gateway):
        while replicas.ask(gateway, "b") == 200:
            pass

    crowd = [pool.submit(until_refused, it) for it in [replicas.one, replicas.two] * 4]
    eventually(lambda: len(replicas.double.requests) > 8)
    kill(replicas.database, "lane:moonshot", "")
    by_then = replicas.one.sql(sent)
    for caller in crowd:
        caller.result()
    replicas.database.change(lanes.switch, "revive", "lane:moonshot", "")
    assert replicas.one.sql(sent) == by_then


def test_new_writers_get_the_next_numbers_and_close_a_dead_ones_receipt_once(replicas, pool):
    with replicas.liveness() as dead:
        replicas.transact(lambda batch: batch.open(replicas.receipt("r-dead")), dead)
    together = threading.Barrier(4)

    async def recover(number):
        with replicas.liveness() as liveness:
            recorder = PostgresRecorder(replicas.database, liveness)
            together.wait()
            ledger = Ledger(Driver(replicas.database), liveness)
            receipt = replicas.receipt(f"r-new-{number}")
            await asyncio.gather(
                recorder.commit_apart(ledger.close_abandoned),
                recorder.commit(lambda batch: (batch.open(receipt), batch.close(receipt))),
            )
            await recorder.close()

    list(pool.map(lambda number: asyncio.run(recover(number)), range(4)))
    assert calls_by_model(replicas.database) == {replicas.double.name: 5}
    ((count, last),) = replicas.one.sql("SELECT count(*), max(id) FROM writers")
    assert count == last


def test_a_receipt_is_closed_though_its_opening_commits_after_the_proxy_gave_up(replicas):
    assert replicas.both_answer()
    with replicas.stalled(lambda batch: batch.open(replicas.receipt("r-late"))):
        replicas.close_later("r-late")
        wait([recovering := replicas.recover()], timeout=0.3)
    recovering.result()
    assert replicas.entries("r-late") == ["closed", "opened"]


def test_two_recoveries_at_once_drop_no_receipt(replicas):
    assert replicas.both_answer()
    names = [f"r-unclosed-{number}" for number in range(3)]
    with replicas.liveness() as liveness:
        replicas.transact(
            lambda batch: [batch.open(replicas.receipt(it)) for it in names], liveness
        )
        for name in names:
            replicas.close_later(name)
        for recovering in [replicas.recover(), replicas.recover()]:
            recovering.result()
        assert [*map(replicas.entries, names)] == [["closed", "opened"]] * 3


def test_a_proxy_reads_the_guards_file_only_once_it_has_their_lock(replicas, monkeypatch):
    read = []
    with replicas.liveness() as liveness, replicas.database.write_guards():
        monkeypatch.setattr(guard_file, "load_guards", read.append)
        with pytest.raises(StoreError, match="lock timeout"):
            replicas.transact(lambda it: lanes.switch(it.driver, "kill", "lane:x", ""), liveness)
    assert replicas.database.kind.guards_file and read == []


def test_a_revocation_also_deletes_reasoning_that_is_being_stored(replicas, pool):
    token = replicas.database.query(find_token, create_token(replicas.database, "c", False))
    kept = StoredReasoning("h", "m", "i", Message("assistant", ()), ())

    def keep(batch):
        reasoning_store.keep(batch.driver, token.hash, Clues(None, "place", None), kept)

    with replicas.stalled(keep):
        revoking = pool.submit(revoke_token, replicas.database, "c")
        eventually(replicas.has_a_waiter)
    revoking.result()
    assert replicas.one.sql("SELECT 1 FROM custody WHERE token = ?", token.hash) == []


def test_sessions_append_side_by_side_and_notify_in_order(replicas, pool):
    database = replicas.database
    with replicas.liveness() as liveness:
        first, second = (Lease(database, liveness, create_session(database)) for _ in range(2))

        def tell(lease, connection):
            notify(connection, lease.session, "result", "Done", None)

        with database.write(of_session(first.session)) as connection:
            second.append(0, [Row("{}")])
            tell(first, connection)
            later = pool.submit(second.append, 1, [], lambda it: tell(second, it))
            eventually(replicas.has_a_waiter)
            assert notifications_after(database, 0) == []
        later.result()
    told = [it.session for it in notifications_after(database, 0)]
    assert told == [first.session, second.session]


def test_no_query_runs_on_a_proxys_event_loop(replicas, monkeypatch):
    threads, original = [], psycopg.Connection.wait

    def noting(*args, **kwargs):
        threads.append(threading.current_thread())
        return original(*args, **kwargs)

    one, model = replicas.one, replicas.double.name
    replicas.configure(f'[budget]\nday = 9\n[routes.main]\nmodels = ["{model}"]')
    replicas.database.change(consents.say, "everyone", True)
    monkeypatch.setattr(psycopg.Connection, "wait", noting)
    session = {"x-byline-session": "s"}
    answers = [
        one.send(it, hello(it, "main", max_tokens=20), session) for it in ("chat", "messages")
    ]
    answers.append(one.send("/v1/feedback", {"receipt": one.receipt.id, "thumb": "up"}))
    answers.append(one.send("/v1/messages/count_tokens", hello("messages", "main")))
    answers += [one.send(it, method="GET") for it in ("/v1/models", "/metrics", "/healthz")]
    assert [it.status for it in answers] == [200, 200, 204, 200, 200, 200, 200]
    assert len(one.sql("SELECT 1 FROM turns")) == 2
    assert threads and one._thread not in threads


async def test_reads_share_an_answer_only_if_it_came_after_they_were_asked_for(replicas):
    clock, has_read, go_on = "SELECT clock_timestamp()", threading.Event(), threading.Event()
    secret = create_token(replicas.database, "d", False)

    def stall():
        token = find_token(reader.driver, secret)
        has_read.set()
        go_on.wait(PATIENCE)
        return token

    with Reader(replicas.database) as reader:
        asked = [reader(reader.driver.run, it) for it in (clock, "SELECT 1 / 0", clock)]
        first, failed, last = await asyncio.gather(*asked, return_exceptions=True)
        assert first == last and "division by zero" in str(failed)
        for _ in range(8):  # On whichever thread.
            assert await reader(reader.driver.run, clock) > first
        before = asyncio.create_task(reader(stall))
        await asyncio.to_thread(has_read.wait, PATIENCE)
        await asyncio.to_thread(revoke_token, replicas.database, "d")
        assert await reader(find_token, reader.driver, secret) is None
        go_on.set()
        assert (await before).name == "d"


def test_a_pipeline_keeps_values_whole_and_outlives_a_failed_statement(replicas, monkeypatch):
    monkeypatch.setattr(libpq, "_MOST_PREPARED", 4)
    values = ("a\0?%é" * 500_000, b"\0\xff", 2**40, 0.1, True, None)  # More than a socket holds.
    echo = ("SELECT ?, ?, ?, ?, ?, ?", values)
    with PipelinedDriver(replicas.database) as driver:
        for fault in ("SELECT 1 / 0", "SELECT nothing", "SELECT 2 / 0", "SELECT none"):
            assert driver.flush(("BEGIN", ()), echo, echo) == [[], [values], [values]]
            with pytest.raises(StoreError, match=r"division by zero|does not exist"):
                driver.flush((fault, ()), ("COMMIT", ()))
            driver.roll_back()
        assert len(driver._pipeline._names) == 4


@on_postgres
def test_two_chains_are_pruned_side_by_side(home):
    for _ in range(2):  # In a store of its own: chains that both hold captured turns do wait.
        store(home, [made("moonshot/kimi-k3")])
    later = datetime.now(UTC) + timedelta(days=2)
    with Database(home.store) as database:
        span = database.query(retention.expired_span, 1, later)
        with Driver(database) as driver, driver.transaction(f"chain {span.writer}"):
            retention.remove(driver, span)
            other = retention.expired_span(driver, 1, later)
            assert other.writer != span.writer
            with Driver(database) as beside, beside.transaction(f"chain {other.writer}"):
                retention.remove(beside, other)
        assert database.query(Driver.run, "SELECT seq FROM ledger") == []
        assert verify(database).problems == []
