import asyncio
import sqlite3
from contextlib import closing

import pytest

from byline.core.conversation import Receipt, timestamp
from byline.core.system.liveness import FileLiveness
from byline.proxy import sqlite_recorder
from byline.proxy.sqlite_recorder import SqliteRecorder
from byline.store import Database, StoreError
from byline.store.db.backend import StoreBusy
from byline.store.db.driver import Driver
from byline.store.ledger.receipts import find_receipts, verify
from byline.store.ledger.writer import Ledger
from tests.support import PATIENCE


@pytest.fixture
def database(home):
    with Database(home.database) as database:
        yield database
        assert verify(database).problems == []


@pytest.fixture
async def recorder(home, database):
    with Driver(database) as driver, FileLiveness(home.run) as liveness:
        yield (recorder := SqliteRecorder(driver, Ledger(driver, liveness)))
        await recorder.close()


def opening(name, *statements):
    def write(batch):
        batch.open(
            Receipt(id=name, time=timestamp(), requested="", lane="a", model="a/m", reason="")
        )
        for statement in statements:
            batch.driver.run(statement)
        return name

    return write


def stored(database):
    return sorted(receipt.id for receipt in find_receipts(database))


ORPHAN = (
    "INSERT INTO ledger (writer, seq, receipt, entry, time, hash) VALUES (9, 1, '', '', '', '')"
)


@pytest.mark.parametrize(
    "fault", [[ORPHAN], ["PRAGMA defer_foreign_keys = ON", ORPHAN]], ids=["at once", "at commit"]
)
async def test_one_writes_fault_costs_the_others_nothing(recorder, database, fault):
    writes = opening("a"), opening("b", *fault), opening("c")
    a, b, c = await asyncio.gather(*map(recorder.commit, writes), return_exceptions=True)
    assert (a, type(b), c, recorder.has_failed) == ("a", StoreError, "c", True)
    assert stored(database) == ["a", "c"]


async def test_a_fault_that_no_future_can_hold_stops_no_other_write(recorder, database):
    calls = map(recorder.commit, (lambda _: next(iter(())), opening("a")))
    fault, a = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), PATIENCE)
    assert (type(fault), a, stored(database)) == (RuntimeError, "a", ["a"])


async def test_writes_wait_for_a_lock_while_the_loop_goes_on(recorder, database, home, monkeypatch):
    with closing(sqlite3.connect(home.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with monkeypatch.context() as patch:
            patch.setattr(sqlite_recorder, "BUSY_SECONDS", 0.01)
            with pytest.raises(StoreBusy):
                await recorder.commit(opening("late"))
        waiting = recorder.commit(opening("patient"))
        await asyncio.sleep(0.01)
        assert not waiting.done()
    assert await waiting == "patient"
    assert (stored(database), recorder.has_failed) == (["patient"], False)


async def test_closing_waits_for_a_write_whose_caller_has_left(recorder, database):
    recorder.commit(opening("a")).cancel()
    await recorder.close()
    assert stored(database) == ["a"]
