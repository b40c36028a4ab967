"""No call is made once its receipt would go to a file that is no longer the store."""

import shutil
import sqlite3
from contextlib import closing
from itertools import product

import pytest

from byline.core.config import Home
from byline.store import Database, StoreError
from byline.store.db import health
from byline.store.ledger.receipts import find_receipts, verify
from tests.commands import command
from tests.doubles import Turn
from tests.interfaces.cli.support import start_proxy
from tests.proxy.harness import Gateway
from tests.store.faults.support import ask, guards_in, new_token
from tests.support import create_session

FAULTS = {
    "deleted": lambda store, old: store.unlink(),
    "deleted with its log": lambda store, old: [it.unlink() for it in store.parent.glob("*.db*")],
    "renamed over": lambda store, old: old.replace(store),
    "copied over": lambda store, old: shutil.copyfile(old, store),
    "emptied": lambda store, old: store.write_bytes(b""),
}


def receipts_in(path):
    with Database(path) as database:
        health.check_tables(database, with_indexes=True)
        assert verify(database).problems == []
        return len(list(find_receipts(database)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "source"),
    [
        *((fault, "backup") for fault in FAULTS),
        *product(["renamed over", "copied over"], ["older copy", "another home"]),
    ],
)
def test_calls_are_refused_and_what_is_there_afterwards_is_sound(home, tmp_path, fault, source):
    token, old = new_token(home), tmp_path / "old.db"
    if source == "backup":
        command(home, "store", "backup", old)
    elif source == "older copy":
        shutil.copy(home.database, old)
        new_token(home, "later")
    else:
        new_token(other := Home(tmp_path / "other", home.cache))
        shutil.copy(other.database, old)
    with closing(Gateway(home, token)) as gateway:
        double = gateway.lane("moonshot")
        assert ask(gateway, double).status == 200
        FAULTS[fault](home.database, old)
        for _ in range(2):
            refused = ask(gateway, double)
            assert (refused.status, "deleted, replaced" in refused.text) == (503, True)
        assert len(double.requests) == 1
        checked = gateway.send("/healthz", method="GET")
        assert (checked.status, checked.json["status"]) == (503, "no_store")
        # A new process would share the old one's log, and write to a store that the proxy lacks.
        assert "deleted, replaced" in command(home, "kill", "lane:x", status=1).stderr
    assert receipts_in(home.database) == 0


def test_a_backup_that_sqlite_itself_restores_is_noticed(home, tmp_path):
    token = new_token(home)
    command(home, "store", "backup", old := tmp_path / "old.db")
    command(home, "tokens", "revoke", "laptop")
    with closing(Gateway(home, token)) as gateway:
        double = gateway.lane("moonshot")
        with closing(sqlite3.connect(old)) as source, closing(sqlite3.connect(home.database)) as to:
            source.backup(to)
        assert ask(gateway, double).status == 503 and double.requests == []
    assert not guards_in(home, token)["token works"]


def test_a_store_that_was_moved_away_has_its_last_receipts(home, tmp_path):
    with closing(Gateway(home)) as gateway:
        assert ask(gateway, double := gateway.lane("moonshot")).status == 200
        moved = home.database.rename(tmp_path / "moved.db")
        assert ask(gateway, double).status == 503
        moved.rename(home.database)
        assert ask(gateway, double).status == 200
        home.database.rename(moved)
    assert receipts_in(moved) == 2


@pytest.mark.slow
def test_checkpoints_by_others_are_not_taken_for_a_replacement(home):
    with closing(Gateway(home)) as gateway:
        double = gateway.lane("moonshot")
        for statement in ("PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA wal_checkpoint", "VACUUM") * 2:
            create_session(gateway.database, title="x" * 50_000)
            with closing(sqlite3.connect(home.database)) as other:
                other.execute(statement)
            assert ask(gateway, double).status == 200
            command(home, "verify")


def test_a_deleted_store_is_not_made_again_by_a_process_that_had_it(home):
    with Database(home.store) as database:
        home.database.unlink()
        for attempt in (create_session, verify):
            with pytest.raises(StoreError, match="was deleted"):
                attempt(database)
    assert not home.database.exists()


@pytest.mark.slow
@pytest.mark.parametrize("replaced", [False, True])
def test_the_log_of_a_crash_is_applied_to_its_own_store_alone(byline, home, tmp_path, replaced):
    new_token(home)
    command(home, "store", "backup", old := tmp_path / "old.db")
    proxy, _ = start_proxy(byline)
    new_token(home, "only-in-the-log")
    proxy.kill()
    proxy.wait()
    log = home.database.with_name("byline.db-wal").read_bytes()
    if replaced:
        shutil.copyfile(old, home.database)
    assert ("only-in-the-log" in command(home, "tokens", "list").stdout) != replaced
    assert [it.read_bytes() for it in home.root.glob("byline.db-wal.*")] == [log] * replaced
    assert receipts_in(home.database) == 0


@pytest.mark.slow
def test_the_daemon_starts_no_turn_and_says_why(daemon, byline, model):
    model.script = [Turn("Hello."), Turn("Never sent.")]
    session = daemon.start().begin("Hi")
    daemon.finish(session)
    byline.home.database.unlink()
    response = daemon.http.post(f"/sessions/{session}/messages", json={"text": "Again"})
    assert response.is_error and "was deleted" in response.json()["error"]
    assert "was deleted" in byline("run", "Hi", status=1).stderr
    assert daemon.http.get(f"{daemon.url}/healthz").status_code == 503
    assert len(model.requests) == 1 and not byline.home.database.exists()
