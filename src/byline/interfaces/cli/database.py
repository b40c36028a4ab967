"""How a command opens the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from byline.core.config import Home

if TYPE_CHECKING:
    from byline.store import Database


@contextmanager
def open_store(home: Home | None = None) -> Iterator["Database"]:
    from byline.store import Database  # It is slow to import, and not every command needs it.

    with Database((home or Home.locate()).store) as database:
        yield database
