"""`byline proxy --workers`, as real processes."""

import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx2
import psutil
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from byline.core.errors import BylineError
from byline.proxy.workers.merging import merged
from byline.proxy.workers.pool import WorkerPool
from byline.store import Database
from byline.store.ledger.receipts import find_receipts, verify
from tests.commands import command
from tests.doubles import Turn
from tests.proxy.harness import hello
from tests.servers import on_postgres
from tests.support import NO_AUTHORITIES, PATIENCE, eventually, is_gone


def total(text, name):
    families = text_string_to_metric_families(text)
    return sum(it.value for family in families for it in family.samples if it.name == name)


class Pool:
    def __init__(self, byline):
        token = command(byline.home, "tokens", "create", "tester").stdout.strip()
        self.process = byline.start("proxy", "--port", "0", "--workers", "2")
        self.http = httpx2.Client(
            base_url=json.loads(self.process.stderr.readline())["url"],
            headers={"x-api-key": token, "connection": "close"},
            timeout=PATIENCE,
            trust_env=False,
            verify=NO_AUTHORITIES,
        )

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def ask(self, model="anthropic/claude-opus-4-8"):
        return self.http.post("/v1/messages", json=hello("messages", model))

    def metric(self, name):
        return total(self.http.get("/metrics").text, name)

    @contextmanager
    def held_call(self, model):
        asked, go_on = threading.Event(), threading.Event()
        model.script = [Turn("Late", before=lambda: (asked.set(), go_on.wait(PATIENCE)))]
        with ThreadPoolExecutor() as threads:
            call = threads.submit(self.ask)
            try:
                eventually(asked.is_set)
                yield call
            finally:
                go_on.set()


@contextmanager
def paused(worker, home):
    """Never with the store's lock, which a new worker takes to purge. Others would wait for it."""
    with Database(home.store) as database, database.write():
        worker.suspend()
        eventually(lambda: worker.status() == psutil.STATUS_STOPPED)  # Or it may yet take a call.
    try:
        yield
    finally:
        worker.resume()


def statuses(home):
    with Database(home.store) as database:
        return [it.status for it in find_receipts(database)]


def have_ended(processes):
    return all(map(is_gone, processes))


@pytest.mark.slow
@pytest.mark.fresh
def test_a_dead_worker_is_replaced_and_a_stop_lets_calls_end(byline, model, home):
    pool = Pool(byline)
    first, second = pool.workers
    model.script = [Turn("Hi")] * 2
    for worker in (first, second):
        with paused(worker, home):
            assert pool.ask().status_code == 200
    eventually(lambda: pool.metric("byline_calls_total") == 2)
    assert pool.metric("byline_call_duration_seconds_count") == 2

    with paused(second, home), pool.held_call(model) as call:
        first.kill()
        assert isinstance(call.exception(), httpx2.TransportError)
    eventually(lambda: statuses(home) == ["ok", "ok", "interrupted"])
    assert pool.metric("byline_calls_total") == 2

    workers = pool.workers
    # Other tests' sockets may be in the same folder.
    family = (psutil.Process(pool.process.pid), *workers)
    sockets = {it.laddr for p in family for it in p.net_connections("unix")} - {""}
    with pool.held_call(model) as call:
        assert pool.metric("byline_calls_under_way") == 1
        for process in (pool.process, *workers):  # As a service manager does.
            process.send_signal(signal.SIGTERM)
        assert any('"calls": 1' in line for line in pool.process.stderr)
    assert call.result().status_code == 200
    assert pool.process.wait(PATIENCE) == 0 and have_ended(workers)
    with Database(home.store) as database:
        assert (verdict := verify(database)).problems == [] and verdict.chains == 3
    assert sockets and not any(map(os.path.exists, sockets))


@on_postgres
@pytest.mark.fresh
def test_calls_are_refused_while_no_worker_can_start(byline, model, home, postgres):
    pool = Pool(byline)
    model.script = [Turn("Hi")] * 5
    allow = f"ALTER DATABASE {home.store.rpartition('/')[2]} ALLOW_CONNECTIONS"
    with psycopg.connect(postgres.url(), autocommit=True) as server:
        server.execute(f"{allow} false")
        for worker in pool.workers:
            worker.kill()
            eventually(partial(is_gone, worker))
        refused = pool.ask()
        assert refused.status_code == 503 and "No worker" in refused.json()["error"]["message"]
        assert pool.http.get("/healthz").status_code == 503
        server.execute(f"{allow} true")
    eventually(lambda: pool.http.get("/metrics").status_code == 200)
    assert [pool.ask().status_code for _ in range(5)] == [200] * 5
    pool.process.terminate()
    assert "Traceback" not in pool.process.communicate(timeout=PATIENCE)[1]
    assert pool.process.returncode == 0


@pytest.mark.slow
@pytest.mark.fresh
async def test_a_worker_that_cannot_open_the_store_says_why_in_the_log(home, capfd):
    home.store.write_text("Not a database. " * 100)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pool = WorkerPool(home, listener, home.sockets() / "none.sock")
        with pytest.raises(BylineError, match="did not start"):
            await pool.start(1)
        await pool.stop()
    first, *_ = map(json.loads, capfd.readouterr().err.splitlines())
    assert first["event"] == "worker_not_started" and str(home.store) in first["problem"]


@pytest.mark.parametrize("count", ["0", "many", "1000"])
def test_a_wrong_number_of_workers_is_refused(home, count):
    assert "from 1 to" in command(home, "proxy", "--workers", count, status=2).stderr


def test_shared_gauges_are_not_added_up_and_end_with_their_worker():
    one = (
        b'# TYPE byline_switched_off gauge\nbyline_switched_off{target="a"} 1\n'
        b'# TYPE byline_calls_total counter\nbyline_calls_total{lane="a"} 3\n'
    )
    both, dead = merged([one, one]).decode(), merged([one], gauges=False).decode()
    assert (total(both, "byline_switched_off"), total(both, "byline_calls_total")) == (1, 6)
    assert (total(dead, "byline_switched_off"), total(dead, "byline_calls_total")) == (0, 3)
