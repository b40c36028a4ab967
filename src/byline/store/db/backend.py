"""What a kind of database provides, and the errors that all of them raise."""

import errno
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import Engine

from byline.core.errors import BylineError, describe

BUSY_SECONDS = 30


class StoreError(BylineError):
    """The store could not be read or written."""


class StoreBusy(StoreError):
    """Another program held the store for too long."""


class StoreFull(StoreError):
    """The disk has no room for a write."""


class StoreDamaged(StoreError):
    """The file or one of its tables is corrupt."""


class StoreReplaced(StoreError):
    """The file is no longer the one that was opened."""


def explain_os_error(error: OSError) -> StoreError:
    """For the small files that are kept beside the store."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StoreFull(f"Cannot write {describe(error)}. The disk is full: free some space.")
    return StoreError(f"Cannot use the store: {describe(error)}.")


class DatabaseBackend(Protocol):
    """Writers that could conflict take turns, so that a check and its write are one step."""

    name: str  # For messages, and so with no password.
    is_remote: bool
    engine: Engine
    error: type[Exception]  # The base of its driver's.
    begin_read: str
    begin_write: str
    guards_file: Path | None  # None unless this is a home's own store.
    identity_query: str | None  # Its answer changes when a shared store is made anew.

    def begin_write_under(self, locks: Collection[str]) -> str:
        """As `begin_write`, for a writer that can run beside those that hold other locks."""

    def wait_for_receipts(self) -> None:
        """After a commit: until each transaction of a proxy that could have missed it has ended."""

    def opened(self) -> AbstractContextManager[None]:
        """Entered for as long as the store is in use. It closes the connections at the end."""

    def prepare(self) -> None:
        """Once the store is known to be in today's format."""

    def check(self) -> None:
        """Before each transaction: raises if this is no longer the store that was opened."""

    def began_write(self, connection: Any) -> None:
        """At the start of each write transaction."""

    def statement(self, written: str) -> str:
        """With its driver's placeholders in place of each `?`."""

    def in_transaction(self, connection: Any) -> bool: ...

    def is_lost(self, connection: Any) -> bool: ...

    def cursor(self, connection: Any) -> Any:
        """One that fetches rows only as they are wanted."""

    def binary_cursor(self, connection: Any) -> Any:
        """One that is quick for rows with many bytes. It reads only integers, text and bytes."""

    def explain(self, cause: BaseException | None) -> StoreError: ...

    def migrating(self) -> AbstractContextManager[None]: ...

    def flush(self) -> None:
        """Gets rid of what has been deleted, as far as that can be done at once."""
