"""What the user has forbidden stays forbidden when the store goes back or starts afresh."""

import errno
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from byline.core.config import Home
from byline.store import Database, StoreError
from byline.store.access import grants
from byline.store.access.marks import Mark, list_marks, put_marks
from byline.store.db import guard_file
from byline.store.db.driver import Driver
from byline.store.ledger import lanes
from byline.store.sessions.records import find_session, make_private
from byline.store.training.consents import consent_of
from tests.commands import command
from tests.proxy.harness import Gateway
from tests.servers import _programs, on_postgres
from tests.store.faults.support import (
    NONE,
    ask,
    guards_in,
    new_token,
    set_guards,
    write_released_store,
)
from tests.support import create_session

pytestmark = pytest.mark.slow


@pytest.fixture
def token(home):
    return new_token(home)


@pytest.fixture
def go_back(home, tmp_path):
    """Called once, it copies the store. Called again, it puts that copy back."""
    old = tmp_path / "old.db"
    return lambda: shutil.copy(*((old, home.database) if old.exists() else (home.database, old)))


@pytest.mark.parametrize("way", ["a copy", "a backup", "restore", "afresh"])
def test_an_older_or_new_store_loses_no_guard(home, workspace, tmp_path, token, way, caplog):
    old = tmp_path / "old.db"
    if way == "a copy":
        shutil.copy(home.database, old)
    else:
        command(home, "store", "backup", old)
    expected = set_guards(home, workspace)
    if way == "restore":
        command(home, "restore", old)
    elif way == "afresh":
        home.database.unlink()
    else:
        shutil.copy(old, home.database)
    assert guards_in(home, token) == expected
    assert "privacy marks (1), kill switches (1), revoked tokens (1)" in caplog.text
    assert [(it["target"], it["in_force"]) for it in command(home, "kill", "--json").rows] == [
        ("lane:openai", True)
    ]


def test_following_the_errors_advice_and_later_restoring_loses_none(
    home, workspace, token, go_back
):
    go_back()
    expected = set_guards(home, workspace)
    home.database.write_text("not a database, " * 20)
    assert "are kept either way" in command(home, "receipts", status=1).stderr
    home.database.rename(workspace / "broken")
    assert guards_in(home, token) == expected
    go_back()
    assert guards_in(home, token) == expected


def test_the_advice_promises_nothing_for_a_home_that_has_no_copy_yet(home):
    home.database.write_text("not a database, " * 20)
    assert "would be lost" in command(home, "receipts", status=1).stderr


def test_a_guard_that_was_lifted_does_not_come_back(home, workspace, token):
    set_guards(home, workspace)
    command(home, "privacy", "unmark", workspace / "diary.txt")
    command(home, "revive", "lane:openai")
    assert guards_in(home, token) == NONE | {"token works": False}
    home.database.unlink()
    assert guards_in(home, token) == NONE | {"token works": False}


def test_a_switch_that_is_thrown_again_outlasts_a_store_in_which_it_was_lifted(
    home, token, go_back
):
    command(home, "kill", "lane:openai")
    command(home, "revive", "lane:openai")
    go_back()
    command(home, "kill", "lane:openai", "--reason", "again")
    go_back()
    assert guards_in(home, token)["switches"] == {"lane:openai": "again"}


def test_a_home_from_the_release_is_protected_once_it_has_been_opened(home):
    write_released_store(home.database)
    with closing(sqlite3.connect(home.database)) as old:
        (marks,) = old.execute("SELECT count(*) FROM marks").fetchone()
        switches = dict(old.execute("SELECT * FROM switches"))
        revoked = [it for (it,) in old.execute("SELECT name FROM tokens WHERE revoked IS NOT NULL")]
    assert marks and switches and revoked
    command(home, "usage")
    home.database.unlink()
    found = guards_in(home, "")
    assert (len(found["marks"]), found["switches"]) == (marks, switches)
    assert [it["name"] for it in command(home, "tokens", "list", "--json").rows] == revoked


def test_consent_approvals_and_a_conversations_privacy_do_not_go_back(home, go_back):
    command(home, "consent", "on")
    with Database(home.store) as database:
        session = create_session(database)
        grants.grant(database, "host", "example.org", None)
    go_back()
    command(home, "consent", "off")
    with Database(home.store) as database:
        make_private(database, session)
    command(home, "approvals", "revoke", "example.org")
    home.database.unlink()
    command(home, "usage")  # A store that has no row for them must not end them.
    go_back()
    with Database(home.store) as database:
        assert not database.query(consent_of, ["everyone"]).stands
        assert grants.list_grants(database) == []
        assert find_session(database, session).private
        grants.grant(database, "host", "example.org", None)
    with Database(home.store) as database:
        assert len(grants.list_grants(database)) == 1


def test_a_switch_in_a_bare_transaction_as_the_proxys_is_kept_too(home, token):
    with Database(home.store) as database, Driver(database) as driver, driver.transaction():
        lanes.switch(driver, "kill", "lane:openai", "mismatch")
    home.database.unlink()
    assert guards_in(home, token)["switches"] == {"lane:openai": "mismatch"}


def test_a_proxy_on_an_older_store_turns_a_revoked_token_away(home, token, go_back):
    go_back()
    command(home, "tokens", "revoke", "laptop")
    go_back()
    with closing(Gateway(home, token)) as gateway:
        assert ask(gateway, gateway.lane("openai")).status == 401


def test_a_mark_on_a_name_that_is_not_utf8_survives(home, workspace):
    mark = Mark(workspace / os.fsdecode(b"caf\xe9"), "user", "now", "1", None, "[]")
    with Database(home.store) as database:
        put_marks(database, [mark])
    home.database.unlink()
    with Database(home.store) as database:
        assert list_marks(database) == [mark]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is damaged"),
        ("{}", "is damaged"),
        ("[" * 100_000, "is damaged"),
        ('{"format": 1, "marks": [{"path": 3}]}', "is damaged"),
        ('{"format": 2}', "newer Byline"),
    ],
    ids=lambda it: it[:20],
)
def test_an_unreadable_copy_stops_byline_until_it_is_deleted(home, workspace, token, text, words):
    expected = set_guards(home, workspace)
    home.guards.write_text(text)
    assert words in command(home, "receipts", status=1).stderr
    assert home.guards.read_text() == text
    home.guards.unlink()
    command(home, "receipts")
    home.database.unlink()
    assert guards_in(home, token) == expected


def test_with_no_room_for_the_copy_a_change_fails_aloud_and_reading_goes_on(
    home, token, monkeypatch
):
    def no_room(path, _):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    home.guards.unlink()
    monkeypatch.setattr(guard_file, "write_private", no_room)
    with pytest.raises(StoreError, match="disk is full"), Database(home.store) as database:
        database.change(lanes.switch, "kill", "lane:openai", "")
    assert guards_in(home, token) == NONE


@on_postgres
def test_a_dump_that_is_loaded_over_the_database_loses_no_guard(
    home, workspace, tmp_path, token, cache
):
    programs, dump = _programs(cache), tmp_path / "dump"
    subprocess.run([programs / "pg_dump", "-Fc", "-f", dump, home.store], check=True)
    expected = set_guards(home, workspace)
    subprocess.run([programs / "pg_restore", "--clean", "-d", home.store, dump], check=True)
    assert guards_in(home, token) == expected


@on_postgres
def test_an_empty_database_or_a_return_to_the_file_loses_no_guard(home, workspace, token, postgres):
    expected = set_guards(home, workspace)
    for settings in (f'database = "{postgres.new_database()}"', ""):
        home.config.write_text(settings)
        assert guards_in(home, token) == expected


@on_postgres
def test_what_another_host_has_lifted_is_not_put_back(home, workspace, tmp_path, token):
    set_guards(home, workspace)
    (other := Home(tmp_path / "other", home.cache)).root.mkdir()
    shutil.copy(home.config, other.config)
    command(other, "privacy", "unmark", workspace / "diary.txt")
    command(other, "revive", "lane:openai")
    assert guards_in(home, token) == NONE | {"token works": False}
