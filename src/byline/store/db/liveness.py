"""Whether another Byline process is alive, on whatever host: each holds a lock on the server."""

import threading
import time
from contextlib import suppress
from typing import Self

import psycopg

from byline.core.system.liveness import new_name
from byline.store.db.backend import DatabaseBackend
from byline.store.db.driver import Driver
from byline.store.db.locks import key_of
from byline.store.db.postgres import Connection, Postgres

_CHECK_SECONDS = 0.5
_GRACE_SECONDS = 5
_HELD = """
SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
AND (classid::bigint << 32 | objid::bigint) = ?"""


class PostgresLiveness:
    """Liveness by advisory locks, which the server frees when a connection ends."""

    def __init__(self, server: Postgres, role: str) -> None:
        self.name = new_name(role)
        self.kind: DatabaseBackend = server
        self._server = server
        self._connection: Connection | None = None
        self._in_doubt_until = 0.0
        self._leaving = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        try:
            self._sign_in()
        except psycopg.Error as error:
            raise self._server.explain(error) from None
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._watcher.join()
        if self._connection:
            with suppress(psycopg.Error):  # A closed connection's locks go only a moment later.
                self._connection.execute("SELECT pg_advisory_unlock_all()")
            self._connection.close()

    def is_alive(self, name: str) -> bool:
        name = name.partition("+")[0]  # What follows numbers a process's spare chain of receipts.
        with Driver(self) as driver:
            if name == self.name or driver.run(_HELD, key_of(name)):
                return True
            # If ours went too, then the server was away, and the others need time to come back.
            has_lost_own = self._connection is not None and not driver.run(_HELD, key_of(self.name))
        return has_lost_own or time.monotonic() < self._in_doubt_until

    def _sign_in(self) -> None:
        self._connection = self._server.connect()
        self._connection.execute("SELECT pg_advisory_lock(%s)", [key_of(self.name)])

    def _watch(self) -> None:
        while not self._leaving.wait(_CHECK_SECONDS):
            assert self._connection is not None
            with suppress(psycopg.Error):
                self._connection.execute("SELECT 1")
                continue
            self._in_doubt_until = time.monotonic() + _GRACE_SECONDS
            self._connection.close()
            with suppress(psycopg.Error):
                self._sign_in()
