"""Printing an answer's bylines."""

from collections.abc import Sequence

from byline.core.conversation import Receipt
from byline.interfaces.cli.terminal.output import one_line, write
from byline.server.reports.bylines import bylines

_LONGEST_WARNING = 1000


def write_bylines(receipts: Sequence[Receipt], warnings: Sequence[str] = ()) -> None:
    if receipts:
        has_mismatch = any(receipt.verdict == "mismatch" for receipt in receipts)
        write("\n" + "\n".join(bylines(receipts)), "yellow" if has_mismatch else "dim")
    for warning in warnings:
        write(f"  WARNING: {one_line(warning, _LONGEST_WARNING)}", "yellow")
