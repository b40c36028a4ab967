"""Printing an answer's bylines."""

from collections.abc import Sequence

from byline.core.conversation import Receipt
from byline.interfaces.cli.terminal.output import write
from byline.server.reports.bylines import bylines


def write_bylines(receipts: Sequence[Receipt]) -> None:
    if receipts:
        has_mismatch = any(receipt.verdict == "mismatch" for receipt in receipts)
        write("\n" + "\n".join(bylines(receipts)), "yellow" if has_mismatch else "dim")
