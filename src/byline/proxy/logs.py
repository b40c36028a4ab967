"""The proxy's log: a JSON object to a line, or the same in words for a terminal."""

import json
import logging
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any, TextIO

from byline.core import ascii_json
from byline.core.conversation import Receipt, timestamp


def report(event: str, **fields: Any) -> None:
    stream, now = sys.stderr, timestamp()
    with suppress(OSError, ValueError):  # A log that cannot be written must not fail a call.
        if _is_terminal(stream):
            words = (
                f"{name}={json.dumps(value)}" for name, value in fields.items() if value is not None
            )
            line = " ".join((now[:19], event, *words))
        else:
            line = ascii_json.spaced({"time": now, "event": event, **fields})
        stream.write(line + "\n")


@lru_cache(1)
def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty()


def report_call(receipt: Receipt) -> None:
    """Without the error's text, which can quote the conversation."""
    report(
        "call",
        receipt=receipt.id,
        token=receipt.token,
        model=receipt.model,
        status=receipt.status,
        verdict=receipt.verdict,
        error_kind=receipt.error_kind,
        changes=receipt.changes or None,
        tokens_in=receipt.usage.prompt,
        tokens_out=receipt.usage.output,
        cost=receipt.cost,
        duration_ms=receipt.duration_ms,
    )


class LibraryLogs(logging.Handler):
    """Writes libraries' log records in the format of the proxy's own log."""

    def emit(self, record: logging.LogRecord) -> None:
        report("library", name=record.name, message=self.format(record))
