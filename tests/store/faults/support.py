"""Setting guards, and damaging stores."""

import os
import sqlite3
from contextlib import closing

from byline.store import Database
from byline.store.access.marks import list_marks
from byline.store.access.tokens import find_token
from byline.store.ledger import lanes
from tests.commands import command
from tests.doubles import Turn
from tests.proxy.harness import hello
from tests.support import ROOT

NONE = {"marks": [], "switches": {}, "token works": True}


def new_token(home, name="laptop"):
    return command(home, "tokens", "create", name).stdout.strip()


def write_released_store(path):
    dump = (ROOT / "tests/releases/f2c2cde/store.sql").read_text("utf-8")
    with closing(sqlite3.connect(path)) as store:
        store.executescript(dump.replace("@ROOT_IN_HEX@", b"/root".hex()))


def set_guards(home, workspace):
    """Returns what `guards_in` should then find. The token `laptop` must exist."""
    (diary := workspace / "diary.txt").write_text("Dear diary.")
    command(home, "privacy", "mark", diary)
    command(home, "tokens", "revoke", "laptop")
    command(home, "kill", "lane:openai", "--reason", "leaks")
    return {"marks": [diary], "switches": {"lane:openai": "leaks"}, "token works": False}


def guards_in(home, token):
    with Database(home.store) as database:
        return {
            "marks": [mark.path for mark in list_marks(database)],
            "switches": database.query(lanes.switches),
            "token works": database.query(find_token, token) is not None,
        }


def ask(gateway, double, name=None):
    double.script = [Turn("Hi")]
    return gateway.send("chat", hello("chat", name or double.name, max_tokens=20))


def first_page_of(path, name):
    """Its offset and size. The log is emptied, so that the file has the only copy of the page."""
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        (page,) = connection.execute(query, [name]).fetchone()
        (size,) = connection.execute("PRAGMA page_size").fetchone()
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return (page - 1) * size, size


def corrupt(path, name):
    offset, size = first_page_of(path, name)
    descriptor = os.open(path, os.O_WRONLY)
    os.pwrite(descriptor, b"\xff" * size, offset)
    os.close(descriptor)
