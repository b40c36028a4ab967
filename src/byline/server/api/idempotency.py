"""Retry keys: a change that is sent again with the same Idempotency-Key is made at most once."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

import msgspec
from yarl import URL

from byline.core.errors import Conflict, OutOfResources, UsageError
from byline.server.schemas import SessionDetail
from byline.server.services import Services
from byline.store import StoreError
from byline.store.sessions import idempotency as stored

HEADER = "Idempotency-Key"
REPLAYED_HEADER = "Idempotency-Replayed"
KEY_PATTERN = r"^[ -~]{1,255}$"

_REFUSALS = (UsageError, Conflict, OutOfResources)  # These come before anything is changed.
_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def fingerprint(method: str, url: URL, body: bytes) -> str:
    """The same for the same request, however its JSON is laid out and however long it waits."""
    query = sorted(it for it in url.query.items() if it[0] != "wait")
    with suppress(ValueError, RecursionError):
        body = msgspec.json.encode(msgspec.json.decode(body or b"{}"), order="sorted")
    return hashlib.sha256(ascii((method, url.path, query)).encode() + body).hexdigest()


async def run_once(
    services: Services,
    key: str,
    fingerprint: str,
    session: str | None,
    change: Callable[[], Awaitable[object]],
) -> tuple[bytes, bool]:
    """The result as JSON, and whether it is an earlier request's. `session` may be a prefix."""
    if not re.fullmatch(KEY_PATTERN, key):
        raise UsageError(f"{HEADER} must have from 1 to 255 printable ASCII characters.")
    store = services.store
    # In this process a second request waits here for the first. The store keeps out the others.
    async with _locks.setdefault(key, asyncio.Lock()):
        earlier = await store.write(stored.claim, services.liveness, key, fingerprint, session)
        if earlier is not None:
            return earlier.encode(), True
        try:
            result = await change()
        except Exception as error:
            with suppress(StoreError):
                is_refusal = isinstance(error, _REFUSALS)
                await store.write(stored.release if is_refusal else stored.abandon, key)
            raise
        encoded = msgspec.json.encode(result)
        made = result.id if isinstance(result, SessionDetail) else None
        with suppress(StoreError):  # The change was made, so the client must hear of it.
            await store.write(stored.finish, key, encoded.decode(), made)
        return encoded, False
