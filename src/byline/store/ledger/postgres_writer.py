"""A transaction of receipts on PostgreSQL, which runs beside those of other proxies."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from byline.core.system.liveness import Liveness
from byline.store.db.backend import StoreError
from byline.store.db.locks import RECORDING, key_of, lock
from byline.store.db.pipeline import PipelinedDriver, Statement
from byline.store.ledger import lanes
from byline.store.ledger.writer import Ledger, LedgerBatch

LOCKED = object()  # In place of the result of a job that was left out, for want of its locks.

# It takes the lowest number that no such transaction has, by which `byline kill` also finds it.
# It gives up on a locked row almost at once, since other calls share it. If it stalls, it is ended.
_START = f"""
SELECT number, set_config('lock_timeout', '10ms', TRUE),
set_config('idle_in_transaction_session_timeout', '20s', TRUE)
FROM generate_series(1, 1024) number WHERE pg_try_advisory_xact_lock({RECORDING}, number) LIMIT 1"""
_TRY_LOCKS = "SELECT key FROM unnest(?::bigint[]) key WHERE pg_try_advisory_xact_lock(key)"
_OWN = "FROM writers WHERE process BETWEEN ? AND ? || '+~'"
_FREE_CHAIN = f"SELECT id, length, head {_OWN} ORDER BY id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED"
# Writers are numbered without gaps, so that a whole chain cannot go missing unnoticed.
_NEW_CHAIN = """
INSERT INTO writers (id, process, length, head, retired)
SELECT coalesce(max(id), 0) + 1, ?, 0, '', FALSE FROM writers RETURNING id"""


class Job(NamedTuple):
    """A write, and the locks without which it must not run."""

    write: Callable[[LedgerBatch], Any]
    locks: Collection[str] = ()


class PostgresLedger(Ledger):
    """Appends to this process's chain. If another transaction has that locked, to a spare one."""

    _driver: PipelinedDriver

    def __init__(self, driver: PipelinedDriver, liveness: Liveness) -> None:
        super().__init__(driver, liveness)
        self._free_chains: list[tuple[int, int, str]] = []

    def transact(self, jobs: Sequence[Job]) -> list[Any]:
        """In two round trips, and one more for each thing that a job reads."""
        keys = {name: key_of(name) for job in jobs for name in job.locks}
        try:
            taken = self._begin(sorted(keys.values()))
            with self.writing() as batch:
                results = [
                    job.write(batch) if all(keys[it] in taken for it in job.locks) else LOCKED
                    for job in jobs
                ]
            self._driver.flush(("COMMIT", ()))
        finally:
            self._driver.roll_back()
        return results

    def _begin(self, keys: list[int]) -> set[int]:
        """Returns those of the locks that it got."""
        driver, name = self._driver, self._liveness.name
        statements: list[Statement] = [
            ("BEGIN ISOLATION LEVEL READ COMMITTED", ()),
            (_START, ()),
            # After the start, so that a kill is either seen here or waits for this transaction.
            (lanes.SWITCHES, ()),
            (_FREE_CHAIN, (name, name)),
        ]
        if keys:
            statements.append((_TRY_LOCKS, (keys,)))
        try:
            answers = driver.flush(*statements)
        except StoreError:
            if driver.is_connected:
                raise
            # The connection may have been from before a restart.
            answers = driver.flush(*statements)
        _, started, switches, self._free_chains, *taken = answers
        if not started:
            raise StoreError("Over a thousand proxies are writing to the database at once.")
        driver.shard = started[0][0]
        driver.remember("switches", lanes.SWITCHES, switches)
        return {key for rows in taken for (key,) in rows}

    def _chain(self) -> tuple[int, int, str]:
        if self._free_chains:
            return self._free_chains[0]
        run, name = self._driver.run, self._liveness.name
        lock(self._driver, "new chain")
        ((others,),) = run(f"SELECT count(*) {_OWN}", name, name)
        ((number,),) = run(_NEW_CHAIN, f"{name}+{others}" if others else name)
        return number, 0, ""
