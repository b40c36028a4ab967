"""libpq's pipeline mode, without psycopg's cursors, which cost more than the statements do."""

import itertools
import re
import secrets
import select
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

_MOST_PREPARED = 512


class Pipeline:
    """Prepares statements on a connection, which nothing else may use meanwhile."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection, self._libpq = connection, connection.pgconn
        self._adapters = Transformer(connection)
        self._names: dict[tuple[str, tuple[int, ...] | None], bytes] = {}

    def run(self, statements: Sequence[tuple[str, Sequence[object]]]) -> list[list[Any]]:
        """The rows of each, in one round trip. None is run after one that fails."""
        sends = [self._bound(*it) for it in statements]
        try:
            self._libpq.enter_pipeline_mode()
            for send in sends:
                send()
            self._libpq.pipeline_sync()
            results = [*self._results()]
            self._libpq.exit_pipeline_mode()
        except BaseException:
            self._connection.close()  # Answers may still be on their way.
            raise
        return [self._rows(it) for it in results]

    def _bound(self, statement: str, values: Sequence[object]) -> Callable[[], None]:
        libpq, adapters = self._libpq, self._adapters
        dumped = adapters.dump_sequence(values, [PyFormat.AUTO] * len(values))
        types, formats = adapters.types, adapters.formats
        if not (name := self._names.get((statement, types))):
            if len(self._names) >= _MOST_PREPARED:
                return partial(
                    libpq.send_query_params, _numbered(statement), dumped, types, formats
                )
            name = secrets.token_hex(8).encode()
            self._rows(libpq.prepare(name, _numbered(statement), types))
            self._names[statement, types] = name
        return partial(libpq.send_query_prepared, name, dumped, formats)

    def _results(self) -> Iterator[PGresult]:
        libpq = self._libpq
        while libpq.flush():
            self._receive(select.POLLIN | select.POLLOUT)
        while True:
            while libpq.is_busy():
                self._receive(select.POLLIN)
            if result := libpq.get_result():
                if result.status == ExecStatus.PIPELINE_SYNC:
                    return
                yield result
            elif self._connection.closed:
                raise psycopg.OperationalError(libpq.get_error_message())

    def _receive(self, events: int) -> None:
        waiting = select.poll()
        waiting.register(self._libpq.socket, events)
        waiting.poll()
        self._libpq.consume_input()

    def _rows(self, result: PGresult) -> list[Any]:
        if result.status == ExecStatus.COMMAND_OK:
            return []
        if result.status != ExecStatus.TUPLES_OK:
            raise error_from_result(result)
        self._adapters.set_pgresult(result)
        return self._adapters.load_rows(0, result.ntuples, tuple)


def _numbered(statement: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement).encode()
