"""Writing receipts. Each process that does so has a chain of its own."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

from msgspec.structs import asdict

from byline.core import ascii_json
from byline.core.conversation import Receipt, timestamp
from byline.core.system.liveness import Liveness
from byline.store.db.driver import Driver
from byline.store.ledger import spending
from byline.store.ledger.chain import new_row_hash

Write = Callable[[Driver], None]
Entry = dict[str, Any]  # A row's columns that are not null.

_OPENED = (
    "time",
    "session",
    "parent_session",
    "token",
    "requested",
    "lane",
    "model",
    "reason",
    "policy",
    "rule",
    "purpose",
    "position",
    "copies",
    "experiment",
    "arm",
    "conversation",
)
_CLOSED = (
    "status",
    "reported",
    "first_token_ms",
    "duration_ms",
    "error_kind",
    "error",
    "verdict",
    "family",
    "host",
    "tool_calls",
    "invalid_tool_calls",
)
_WORKING = "SELECT id, process FROM writers WHERE NOT retired"
_CLAIM = "UPDATE writers SET retired = TRUE WHERE id = ? AND NOT retired RETURNING id"
_LEFT_OPEN = """
SELECT o.receipt, o.time, o.token, o.model, o.changes, h.amount FROM ledger o
LEFT JOIN holds h ON h.receipt = o.receipt
WHERE o.writer = ? AND o.entry = 'opened'
AND NOT EXISTS (SELECT 1 FROM ledger c WHERE c.receipt = o.receipt AND c.entry = 'closed')
"""


class LedgerBatch:
    """Gathers one transaction's entries, and appends them at the end of its `with` block."""

    def __init__(self, driver: Driver, append: Callable[[list[Entry]], None]) -> None:
        self.driver, self._append = driver, append
        self.entries: list[Entry] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self.entries and not error:
            self._append(self.entries)

    def open(self, receipt: Receipt) -> None:
        self._add("opened", receipt, _present(receipt, _OPENED))

    def close(self, receipt: Receipt, guessed: float = 0) -> None:
        """`guessed` is what the call may have cost beyond its `cost`, for budgets to count."""
        fields = _present(receipt, _CLOSED) | asdict(receipt.usage)
        fields["time"] = timestamp()
        if receipt.evidence:
            fields["evidence"] = ascii_json.spaced(receipt.evidence)
        if receipt.cost is not None:
            # What is hashed must be what the database hands back: 0.0, never 0.
            fields["cost"] = float(receipt.cost)
        self._add("closed", receipt, fields)
        if receipt.status != "refused":
            spending.settle(self.driver, receipt, guessed)

    def is_open(self, receipt: str) -> bool:
        query = "SELECT entry FROM ledger WHERE receipt = ?"
        return self.driver.run(query, receipt) == [("opened",)]

    def _add(self, kind: str, receipt: Receipt, fields: Entry) -> None:
        changes = ascii_json.spaced(receipt.changes) if receipt.changes else "[]"
        self.entries.append(fields | {"receipt": receipt.id, "entry": kind, "changes": changes})


class Ledger:
    """Appends receipts to this process's hash chain."""

    def __init__(self, driver: Driver, liveness: Liveness) -> None:
        self._driver = driver
        self._liveness = liveness

    def writing(self) -> LedgerBatch:
        """Within a transaction of the driver's."""
        return LedgerBatch(self._driver, self._append)

    def has_dead_writers(self, reader: Driver) -> bool:
        return not all(self._liveness.is_alive(process) for _, process in reader.run(_WORKING))

    def close_abandoned(self, batch: LedgerBatch) -> int:
        """Closes, as interrupted, the receipts that dead writers left open, and counts them."""
        before = len(batch.entries)
        for writer, process in batch.driver.run(_WORKING):
            # Claimed first: its row's lock keeps out others who would do this.
            if self._liveness.is_alive(process) or not batch.driver.run(_CLAIM, writer):
                continue
            for receipt, time, token, model, changes, held in batch.driver.run(_LEFT_OPEN, writer):
                lane, changes = model.partition("/")[0], tuple(json.loads(changes))
                known = {"id": receipt, "time": time, "token": token, "lane": lane, "model": model}
                left = Receipt(
                    **known, requested="", reason="", changes=changes, status="interrupted"
                )
                batch.close(left, guessed=held or 0)
        return len(batch.entries) - before

    def retire(self, batch: LedgerBatch) -> None:
        """With no receipt left open, so that nobody need search this chain for one."""
        batch.driver.run("UPDATE writers SET retired = TRUE WHERE process = ?", self._liveness.name)

    def _append(self, entries: list[Entry]) -> None:
        writer, length, head = self._chain()
        rows = defaultdict(list)  # By the columns that they have.
        for entry in entries:
            length += 1
            entry |= {"writer": writer, "seq": length}
            head = entry["hash"] = new_row_hash(head, entry)
            rows[tuple(entry)].append(tuple(entry.values()))
        for columns, alike in rows.items():
            self._driver.run_each(_insert(columns), alike)
        self._driver.run(
            # It may have been taken for dead, while it was cut off from the store.
            "UPDATE writers SET length = ?, head = ?, retired = FALSE WHERE id = ?",
            length,
            head,
            writer,
        )

    def _chain(self) -> tuple[int, int, str]:
        run, name = self._driver.run, self._liveness.name
        for writer, length, head in run(
            "SELECT id, length, head FROM writers WHERE process = ?", name
        ):
            return writer, length, head
        # Writers are numbered without gaps, so that a whole chain cannot go missing unnoticed.
        ((number,),) = run("SELECT coalesce(max(id), 0) + 1 FROM writers")
        run(
            "INSERT INTO writers (id, process, length, head, retired) VALUES (?, ?, 0, '', FALSE)",
            number,
            name,
        )
        return number, 0, ""


def _present(receipt: Receipt, names: tuple[str, ...]) -> Entry:
    """Most columns of a row are null, and a null costs more to bind than any value does."""
    return {name: value for name in names if (value := getattr(receipt, name)) is not None}


@lru_cache(256)
def _insert(columns: tuple[str, ...]) -> str:
    return f"INSERT INTO ledger ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
