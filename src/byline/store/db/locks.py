"""Named locks, which last until the end of a transaction.

They are PostgreSQL's advisory locks. A file has one writer at a time, and so needs none.
"""

import hashlib

from sqlalchemy import Connection

from byline.store.db.driver import Driver

# The first key of the locks that number the transactions in which proxies are writing receipts.
RECORDING = 0x62796C72


def of_session(session: str) -> str:
    return f"session {session}"


def of_content(owner: str) -> str:
    """Of a session or a token. Calls share it to store its text, and erasure takes it alone."""
    return f"content {owner}"


def of_prompt(digest: str) -> str:
    return f"prompts {digest[:2]}"  # A server has room for only some thousands of locks.


def key_of(name: str) -> int:
    return int(hashlib.sha256(name.encode(errors="replace")).hexdigest()[:15], 16)


def lock(within: Driver | Connection, name: str, *, shared: bool = False) -> None:
    statement = f"SELECT pg_advisory_xact_lock{'_shared' if shared else ''}"
    if isinstance(within, Connection):
        if within.dialect.name == "postgresql":
            within.exec_driver_sql(f"{statement}(%s)", (key_of(name),))
    elif within.kind.is_remote:
        within.run(f"{statement}(?)", key_of(name))
