"""What a kind of database provides, and the errors that all of them raise."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Engine

from byline.core.errors import BylineError

BUSY_SECONDS = 30


class StoreError(BylineError):
    """The store could not be read or written."""


class StoreBusy(StoreError):
    """Another program held the store for too long."""


class DatabaseBackend(Protocol):
    """Writers take turns in each kind, so that a check and the write after it are one step."""

    name: str  # For messages, and so with no password.
    is_remote: bool
    engine: Engine
    error: type[Exception]  # The base of its driver's.
    begin_read: str
    begin_write: str

    def statement(self, written: str) -> str:
        """With its driver's placeholders in place of each `?`."""

    def in_transaction(self, connection: Any) -> bool: ...

    def is_lost(self, connection: Any) -> bool: ...

    def cursor(self, connection: Any) -> Any:
        """One that fetches rows only as they are wanted."""

    def explain(self, cause: BaseException | None) -> StoreError: ...

    def migrating(self) -> AbstractContextManager[None]: ...

    def flush(self) -> None:
        """Gets rid of what has been deleted, as far as that can be done at once."""
