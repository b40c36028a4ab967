"""The store on a PostgreSQL server."""

import re
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format, TransactionStatus
from sqlalchemy import Text, create_engine
from sqlalchemy.ext.compiler import compiles

from byline.core.config.home import HomeServer, guards_file_of
from byline.core.errors import UsageError
from byline.core.system.files import locked
from byline.store.db.backend import BUSY_SECONDS, StoreBusy, StoreDamaged, StoreError, StoreFull
from byline.store.db.driver import Driver
from byline.store.db.in_use import InUse
from byline.store.db.locks import RECORDING, key_of
from byline.store.db.tables import metadata

Connection = psycopg.Connection[Any]

# Administrative writers hold this lock alone, and those of sessions share it. Calls do not take it.
_WRITERS = 0x62796C69
# Each statement sees all that was committed before it. A writer that stalls is thrown out.
_BEGIN_WRITE = """BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL idle_in_transaction_session_timeout = '20s'"""
_RECORDERS = f"""
SELECT virtualtransaction FROM pg_locks
WHERE locktype = 'advisory' AND classid = {RECORDING} AND objsubid = 2
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
_RETRY_SECONDS = 0.25
_POLL_SECONDS = 0.005
_UNREADABLE = (
    "The database's address is not one that PostgreSQL reads. Write it as "
    "postgresql://USER@HOST/NAME, with any odd character in a password as %XX."
)
# So that a server which has vanished is noticed in seconds. A URL can set others.
_DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "application_name": "byline",
    "client_encoding": "UTF8",
}
# And so that the server notices a host which has, and frees its locks.
_SESSION = f"""
SET lock_timeout = '{BUSY_SECONDS}s'; SET tcp_keepalives_idle = 10;
SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"""
# Text cannot hold a NUL there. This character, which Unicode keeps for such uses, escapes it.
_ESCAPE = "\ufdd0"
_FAULTS: dict[type[BaseException], type[StoreError]] = {
    psycopg.errors.LockNotAvailable: StoreBusy,
    psycopg.errors.DeadlockDetected: StoreBusy,
    psycopg.errors.DiskFull: StoreFull,
    psycopg.errors.DataCorrupted: StoreDamaged,
    psycopg.errors.IndexCorrupted: StoreDamaged,
    psycopg.errors.UndefinedTable: StoreDamaged,
}


class Postgres:
    """The back end for a PostgreSQL server."""

    is_remote = True
    error: type[Exception] = psycopg.Error
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = f"{_BEGIN_WRITE}; SELECT pg_advisory_xact_lock({_WRITERS})"
    # Loading a dump makes each table anew, with another number.
    identity_query: str | None = """
    SELECT oid::text || '/' || 'marks'::regclass::oid::text FROM pg_database
    WHERE datname = current_database()"""

    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # Its own text could quote the password.
            raise UsageError(_UNREADABLE) from None
        host, name = self._options.get("host", "this machine"), self._options.get("dbname", "")
        if "@" in f"{host}{name}" or not re.fullmatch(r"[\d,]*", self._options.get("port", "")):
            raise UsageError(_UNREADABLE)  # Part of a password has been taken for one of these.
        self.name = f"{name} on {host}".strip()
        self._home_file = url.instead_of if isinstance(url, HomeServer) else None
        self.guards_file = guards_file_of(self._home_file) if self._home_file else None
        self._failed: tuple[float, str] | None = None
        self.engine = create_engine(
            "postgresql+psycopg://", creator=self.connect, max_overflow=-1, pool_pre_ping=True
        )

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(self.engine.dispose)
            if self._home_file:  # Only so that `byline restore` knows that the home is in use.
                with suppress(OSError), locked(self._home_file.with_suffix(".lock")):
                    in_use = stack.enter_context(InUse(self._home_file))
                    if in_use.is_alone:
                        in_use.record(None)
            yield

    def begin_write_under(self, locks: Collection[str]) -> str:
        # Always in one order, so that no two writers can each wait for the other.
        named = [f"SELECT pg_advisory_xact_lock({key})" for key in sorted(map(key_of, locks))]
        return "; ".join([_BEGIN_WRITE, f"SELECT pg_advisory_xact_lock_shared({_WRITERS})", *named])

    def wait_for_receipts(self) -> None:
        # It watches their locks, since asking for one would hold up the calls that came after.
        deadline = time.monotonic() + BUSY_SECONDS
        with Driver(SimpleNamespace(kind=self)) as driver:
            earlier = set(driver.run(_RECORDERS))
            while earlier:
                if time.monotonic() > deadline:
                    raise StoreBusy(
                        "The change is stored, but a proxy that has stalled may yet open the "
                        "calls that it had already admitted."
                    )
                time.sleep(_POLL_SECONDS)
                earlier &= set(driver.run(_RECORDERS))

    def prepare(self) -> None:
        pass

    def check(self) -> None:
        pass  # A database that is dropped takes its connections with it.

    def began_write(self, connection: Connection) -> None:
        pass

    def connect(self) -> Connection:
        # While it is away, each of a crowd of calls would otherwise wait to find that out.
        if self._failed and time.monotonic() < self._failed[0]:
            raise psycopg.OperationalError(self._failed[1])
        try:
            connection = psycopg.connect(autocommit=True, **self._options)
        except psycopg.OperationalError as error:
            self._failed = time.monotonic() + _RETRY_SECONDS, str(error)
            raise
        connection.adapters.register_dumper(str, _TextDumper)
        connection.adapters.register_loader("text", _TextLoader)
        connection.adapters.register_loader("text", _BinaryTextLoader)
        connection.adapters.register_loader("numeric", _NumberLoader)
        connection.execute(_SESSION)
        return connection

    def statement(self, written: str) -> str:
        return _with_placeholders(written)

    def in_transaction(self, connection: Connection) -> bool:
        return connection.info.transaction_status in (
            TransactionStatus.INTRANS,
            TransactionStatus.INERROR,
        )

    def is_lost(self, connection: Connection) -> bool:
        return connection.closed

    def cursor(self, connection: Connection) -> psycopg.ServerCursor[Any]:
        return connection.cursor(f"rows_{secrets.token_hex(4)}")

    def binary_cursor(self, connection: Connection) -> psycopg.Cursor[Any]:
        return connection.cursor(binary=True)  # Otherwise bytes are sent as hexadecimal text.

    def explain(self, cause: BaseException | None) -> StoreError:
        kind = _FAULTS.get(type(cause), StoreError) if cause else StoreError
        said = str(cause).partition("\n")[0].rstrip(".")  # The rest can quote a row.
        return kind(f"Cannot use the database {self.name}: {said}.")

    def migrating(self) -> AbstractContextManager[None]:
        return nullcontext()

    def flush(self) -> None:
        pass  # That is left to the server's vacuuming.


# Said here, since naming this dialect in `tables` would make every start import it.
for _table in metadata.tables.values():
    for _index in _table.indexes:
        _index.dialect_kwargs["postgresql_where"] = _index.dialect_options["sqlite"]["where"]


@compiles(Text, "postgresql")
def _text(*_: object, **__: object) -> str:
    return 'TEXT COLLATE "C"'  # Times and days are compared as text, byte by byte.


@lru_cache(maxsize=1024)
def _with_placeholders(written: str) -> str:
    return written.replace("%", "%%").replace("?", "%s")


class _TextDumper(Dumper):
    def dump(self, text: str) -> bytes:
        if "\0" in text or _ESCAPE in text:
            text = text.replace(_ESCAPE, f"{_ESCAPE}e").replace("\0", f"{_ESCAPE}0")
        return text.encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        if _ESCAPE not in (text := str(data, "utf-8")):
            return text
        return re.sub(f"{_ESCAPE}(.)", lambda it: "\0" if it[1] == "0" else _ESCAPE, text)


class _BinaryTextLoader(_TextLoader):
    format = Format.BINARY


class _NumberLoader(Loader):
    """Sums and means, which would come as decimals."""

    def load(self, data: Buffer) -> float:
        written = bytes(data)
        return float(written) if b"." in written else int(written)
