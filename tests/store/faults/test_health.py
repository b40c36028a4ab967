"""`/healthz` and `doctor` do not call a store healthy that cannot take a receipt."""

import json
import os
import resource
import shutil
import sqlite3
from contextlib import closing

import httpx2
import pytest

from byline.proxy import health
from byline.store import Database
from byline.store.db import health as checks
from byline.store.db.tables import metadata
from tests.commands import command
from tests.doubles import Turn
from tests.interfaces.cli.support import start_proxy
from tests.proxy.harness import Gateway, hello
from tests.servers import either_database
from tests.store.faults.support import corrupt, new_token
from tests.support import eventually


def health_of(gateway):
    answer = gateway.send("/healthz", method="GET")
    return answer.status, answer.json["status"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["transcript", "spending", "ledger_time"])
def test_a_corrupt_table_or_index_that_nothing_is_reading(byline, home, name):
    new_token(home)
    _, port = start_proxy(byline)
    with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        assert client.get("/healthz").is_success
        corrupt(home.database, name)
        answer = eventually(lambda: (it := client.get("/healthz")).is_error and it)
    assert (answer.status_code, answer.json()["status"]) == (503, "corrupt")
    assert str(home.root) not in answer.text
    (line,) = [it for it in byline("doctor", status=1).stdout.splitlines() if "FAULT" in it]
    assert "store" in line and "byline restore" in line


@pytest.mark.slow
@either_database
def test_a_missing_table(home):
    with closing(Gateway(home)) as gateway:
        assert health_of(gateway) == (200, "ok")
        gateway.sql("DROP TABLE feedback")
        eventually(lambda: health_of(gateway) == (503, "corrupt"))
        assert "FAULT store" in command(home, "doctor", status=1).stdout


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="It needs Linux's prlimit.")
def test_a_store_that_cannot_grow_is_unhealthy_until_it_can(byline, home, lane):
    (double := lane("moonshot")).script = [Turn("Hi")] * 2
    headers = {"authorization": f"Bearer {new_token(home)}"}
    proxy, port = start_proxy(byline)
    unlimited = resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE)
    with httpx2.Client(
        base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False
    ) as client:

        def call():
            return client.post("/v1/chat/completions", json=hello("chat", double.name)).status_code

        assert call() == 200
        # Writes fail as on a full disk, which only root could arrange.
        size = os.path.getsize(f"{home.database}-wal")
        resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (size, unlimited[1]))
        assert call() == 503 and len(double.requests) == 1
        assert [client.get("/healthz").json()["status"] for _ in range(2)] == ["disk_full"] * 2
        resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, unlimited)
        assert client.get("/healthz").is_success  # With no call to show it.
        assert call() == 200


@pytest.mark.slow
@pytest.mark.fresh
def test_doctor_tries_a_write(byline, home):
    new_token(home)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    assert "disk is probably full" in byline("doctor", status=1, preexec_fn=limit_file_size).stdout


def test_a_full_disk_is_reported_before_any_call_has_failed(home, monkeypatch, capsys):
    full = shutil.disk_usage(home.root)._replace(free=0)
    with closing(Gateway(home)) as gateway:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
        assert [health_of(gateway) for _ in range(2)] == [(503, "disk_full")] * 2
    (logged,) = map(json.loads, capsys.readouterr().err.splitlines())
    assert (logged["event"], logged["status"]) == ("store_fault", "disk_full")


def test_a_large_store_is_not_scanned_for_every_request(home, monkeypatch):
    scans = []
    monkeypatch.setattr(checks, "check_tables", lambda *_, **__: scans.append(1))
    monkeypatch.setattr(health, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(health, "_REST_FACTOR", 1e12)
    with closing(Gateway(home)) as gateway:
        assert [health_of(gateway) for _ in range(5)] == [(200, "ok")] * 5
    assert scans == [1]


def test_the_trial_write_leaves_no_row(home):
    with Database(home.store) as database:
        checks.check_writes(database)
    with closing(sqlite3.connect(home.database)) as store:
        assert not any(store.execute(f"SELECT 1 FROM {it}").fetchall() for it in metadata.tables)
