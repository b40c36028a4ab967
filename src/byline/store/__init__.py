"""The database: the ledger of receipts, and sessions' transcripts. See docs/store.md."""

from byline.store.db.backend import StoreError
from byline.store.db.database import Database

__all__ = ["Database", "StoreError"]
