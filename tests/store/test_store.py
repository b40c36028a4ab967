import sqlite3
from contextlib import closing as closed_after
from contextlib import suppress

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from msgspec.structs import replace

from byline.core.conversation import Receipt, Usage, timestamp
from byline.core.errors import BylineError, Conflict
from byline.store import Database, StoreError
from byline.store.db.tables import ledger, metadata
from byline.store.ledger.receipts import find_receipts, verify
from byline.store.sessions.records import find_session
from byline.store.sessions.transcripts import Lease, Row, read_transcript
from tests.servers import either_database, on_postgres
from tests.support import ROOT, create_session, eventually, record, writing

pytestmark = pytest.mark.slow


@pytest.fixture
def database(home):
    with Database(home.store) as database:
        yield database


def receipt(name):
    return Receipt(
        id=name,
        time=timestamp(),
        session="s",
        requested="m",
        lane="l",
        model="l/m",
        reason="é",
        changes=("c",),
    )


def finished(opened):
    return replace(
        opened, status="ok", reported="m", usage=Usage(1, 2, 3, 4), cost=0.1 + 0.2, duration_ms=5
    )


def tamper(database, script):
    if database.kind.is_remote:
        with database.kind.connect() as connection:
            connection.execute(f"SET session_replication_role = replica; {script}")  # No checks.
    else:
        with closed_after(sqlite3.connect(database.kind.name)) as connection:
            connection.executescript(script)


@pytest.fixture
def written(database, home):
    """Three writers with two receipts each."""
    receipts = []
    for writer in range(3):
        with database.liveness(home.run) as liveness:
            for number in range(2):
                receipts.append(finished(receipt(f"r{writer}{number}")))
                record(database, liveness, receipts[-1])
    return receipts


@pytest.mark.parametrize("dump", [None, "0001.sql"])
def test_a_new_store_and_a_migrated_one_have_the_schema(home, dump):
    if dump:
        with closed_after(sqlite3.connect(home.database)) as old:
            old.executescript((ROOT / "tests/store/formats" / dump).read_text())
    with Database(home.database) as database, database.read() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), metadata)
        assert [it[1].name for it in differences] == ["lookup_version"]  # SQLite's alone.
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


@either_database
def test_receipts_come_back_as_written_and_verify(database, written):
    assert list(find_receipts(database)) == written
    verdict = verify(database)
    assert (verdict.chains, verdict.receipts, verdict.problems) == (3, 6, [])


@pytest.mark.parametrize("column", sorted(set(ledger.columns.keys()) - {"error"}))
@pytest.mark.parametrize("value", ["99", "x'00ff'"])
def test_an_edit_to_any_column_is_found(database, written, column, value):
    tamper(database, f"UPDATE ledger SET {column} = {value} WHERE writer = 2 AND seq = 2")
    assert verify(database).problems


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM ledger WHERE writer = 2 AND seq = 1",
        "DELETE FROM ledger WHERE writer = 2 AND seq = 3",
        "DELETE FROM ledger WHERE receipt = 'r21'",
        "DELETE FROM ledger WHERE writer = 3",
        "DELETE FROM writers WHERE id = 3",
        "DELETE FROM ledger WHERE writer = 2; UPDATE writers SET length=0, head='' WHERE id = 2",
        "DELETE FROM ledger WHERE writer = 1; DELETE FROM writers WHERE id = 1",
        "DELETE FROM ledger WHERE receipt = 'r21'; UPDATE writers SET length = 2 WHERE id = 3",
    ],
)
@either_database
def test_a_removal_is_found(database, written, script):
    tamper(database, script)
    assert verify(database).problems


@either_database
def test_the_latest_chain_is_missed_by_the_transcript_that_cites_it(database, home, written):
    with database.liveness(home.run) as liveness:
        Lease(database, liveness, create_session(database, "/w", "title")).append(
            0, [Row("{}", "r21")]
        )
    assert verify(database).problems == []
    tamper(database, "DELETE FROM ledger WHERE writer = 3; DELETE FROM writers WHERE id = 3")
    assert "receipt r21 is missing" in verify(database).problems[0]


@either_database
def test_error_text_can_be_erased(database, home):
    with database.liveness(home.run) as liveness:
        failed = replace(receipt("r"), status="error", error="it quoted my file")
        record(database, liveness, failed)
    tamper(database, "UPDATE ledger SET error = NULL")
    assert verify(database).problems == []


@either_database
def test_only_a_dead_writers_receipts_are_closed_by_another(database, home):
    with database.liveness(home.run) as dead:
        record(database, dead, receipt("abandoned"), close=False)
    with database.liveness(home.run) as busy, database.liveness(home.run) as newcomer:
        record(database, busy, receipt("under way"), close=False)
        with writing(database, newcomer) as (book, batch):
            book.close_abandoned(batch)
    assert {r.id: r.status for r in find_receipts(database)} == {
        "abandoned": "interrupted",
        "under way": "open",
    }
    assert verify(database).problems == []


@either_database
def test_a_session_has_one_holder_and_a_stale_one_cannot_write(database, home):
    session = create_session(database, "/w", "title")
    with database.liveness(home.run) as second:
        with database.liveness(home.run) as first:
            old = Lease(database, first, session)
            old.append(0, [Row("a", None)])
            with pytest.raises(BylineError, match="in use by process"):
                Lease(database, second, session)
        new = Lease(database, second, session)
        for lease, position in ((old, 1), (new, 0), (new, 2)):
            with pytest.raises(StoreError):
                lease.append(position, [Row("wrong", None)])
        new.append(1, [Row("b", None)])
    assert [row.entry for row in read_transcript(database, session)] == ["a", "b"]


@on_postgres
def test_the_migrations_make_the_same_schema_on_postgres(home):
    with Database(home.store).write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "byline.store.db:migrations")
        command.upgrade(config, "0001")
    with Database(home.store) as database, database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@either_database
@pytest.mark.parametrize("text", ["a\0b", "\ufdd00\ufdd0", "100% of ? and %s"])
def test_any_text_comes_back_as_it_was(database, home, text):
    session = create_session(database, "/w", text)
    with database.liveness(home.run) as liveness:
        record(database, liveness, written := replace(finished(receipt("r")), reason=text))
        Lease(database, liveness, session).append(0, [Row(text, None)])
    assert find_session(database, session).title == text
    assert [row.entry for row in read_transcript(database, session)] == [text]
    assert list(find_receipts(database)) == [written] and verify(database).problems == []


@on_postgres
def test_a_newer_database_is_refused_untouched(database, home):
    tamper(database, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Byline"), Database(home.store):
        pass
    with database.read() as connection:
        assert MigrationContext.configure(connection).get_current_revision() == "9999"


@on_postgres
def test_a_lease_that_ends_while_the_database_is_away_is_given_up_later(database, home, postgres):
    session = create_session(database)
    with database.liveness(home.run) as liveness:
        lease = Lease(database, liveness, session)
        postgres.stop()
        try:
            with pytest.raises(StoreError):
                lease.release()
        finally:
            postgres.start()

        def taken_again():
            with suppress(Conflict, StoreError):
                return Lease(database, liveness, session)

        eventually(taken_again).append(0, [Row("a", None)])


def test_a_newer_store_is_refused_untouched(home):
    with Database(home.database) as database:
        tamper(database, "UPDATE alembic_version SET version_num = '9999'")
    before = home.database.read_bytes()
    with pytest.raises(StoreError, match="newer Byline"), Database(home.database):
        pass
    assert home.database.read_bytes() == before


def test_a_file_that_is_no_database_is_named(home):
    home.database.write_text("not a database, " * 20)
    with pytest.raises(StoreError, match="Restore it from a backup"), Database(home.database):
        pass
