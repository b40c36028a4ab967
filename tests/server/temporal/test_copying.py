"""`byline store`, and a `database` that cannot be used."""

import sqlite3
import sys
from contextlib import closing

import pytest
from sqlalchemy import select

from byline.sandbox.boundary import Boundary
from byline.store import Database
from byline.store.db.tables import metadata
from tests.commands import command
from tests.doubles import Turn
from tests.proxy.harness import Gateway, hello
from tests.servers import either_database, free_port
from tests.support import ROOT

pytestmark = pytest.mark.slow


def contents(place):
    with Database(place) as database, database.read() as connection:
        return {
            table.name: sorted(map(tuple, connection.execute(select(table))), key=repr)
            for table in metadata.sorted_tables
        }


def test_a_home_moves_to_postgres_whole_and_goes_on_there(home, postgres, tmp_path):
    with closing(sqlite3.connect(home.database)) as old:
        old.executescript((ROOT / "tests/store/formats/0006.sql").read_text())
    views = [("receipts", "--json"), ("sessions", "--json"), ("usage", "--json"), ("consent",)]
    before, shown = contents(home.database), [command(home, *it).stdout for it in views]
    assert len(before["ledger"]) > 10

    command(home, "store", "copy", url := postgres.new_database())
    assert home.store == url and not home.database.exists()
    assert contents(url) == before
    assert [command(home, *it).stdout for it in views] == shown
    command(home, "store", "backup", tmp_path / "back.db")
    assert contents(tmp_path / "back.db") == before

    with closing(Gateway(home, command(home, "tokens", "create", "new").stdout.strip())) as gateway:
        (double := gateway.lane("moonshot")).script = [Turn("Hi")]
        assert gateway.send("chat", hello("chat", double.name)).status == 200
    command(home, "verify")
    home.config.write_text(f'databse = "{url}"')
    assert "was moved" in command(home, "tokens", "list", status=1).stderr


def test_a_database_that_is_in_use_is_not_copied_over(home, postgres):
    command(home, "tokens", "create", "mine")
    home.config.write_text(f'database = "{(url := postgres.new_database())}"')
    command(home, "tokens", "create", "theirs")
    home.config.write_text("")
    before = contents(url), contents(home.database)
    assert "holds a store already" in command(home, "store", "copy", url, status=2).stderr
    assert (contents(url), contents(home.store)) == before


@either_database
def test_a_backup_is_made_while_the_proxy_runs(home, tmp_path):
    with closing(Gateway(home)) as gateway:
        (double := gateway.lane("moonshot")).script = [Turn("Hi")]
        gateway.send("chat", hello("chat", double.name))
        assert gateway.receipt.status == "ok"
        command(home, "store", "backup", file := tmp_path / "backup.db")
        assert contents(file)["ledger"] == contents(home.store)["ledger"] != []
    assert file.stat().st_mode & 0o077 == 0
    assert "there already" in command(home, "store", "backup", file, status=2).stderr


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('"postgresql://me:hunter2@127.0.0.1:{port}/byline"', "Cannot use the database byline"),
        ('"postgresql://me:hunter2%zz@127.0.0.1:{port}/byline"', "%XX"),
        ('"postgresql://me:a/hunter2@127.0.0.1:{port}/byline"', "%XX"),
        ('"postgresql://me:a@hunter2@127.0.0.1:{port}/byline"', "%XX"),
        ('"mysql://me:hunter2@127.0.0.1:{port}/byline"', "must be an address"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/byline", "must be an address"),
    ],
)
def test_a_bad_address_is_named_without_its_password(home, value, words):
    home.config.write_text(f"database = {value.format(port=free_port())}\r\n", "utf-8-sig")
    said = command(home, "receipts", status=None).stderr
    assert words in said and "hunter2" not in said
    assert not home.database.exists()


def test_no_store_is_not_backed_up_as_an_empty_one(home, tmp_path):
    assert "no store" in command(home, "store", "backup", tmp_path / "b.db", status=2).stderr


def test_tools_cannot_read_the_databases_password(home, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    (workspace / ".pgpass").touch()
    assert Boundary.around(workspace, home).hides(workspace / ".pgpass")


def test_a_missing_extra_is_named(home, monkeypatch):
    for module in ("psycopg", "temporalio"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("BYLINE_PROXY_URL", f"http://127.0.0.1:{free_port()}")
    home.config.write_text('database = "postgresql:///x"\n[temporal]\naddress = "unused:1"')
    assert "[postgres]" in command(home, "receipts", status=1).stderr
    assert "[temporal]" in command(home, "worker", status=1).stderr
