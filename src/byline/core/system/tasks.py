"""Helpers over asyncio."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T]) -> T:
    """Waits for `work` to end. A cancellation that comes meanwhile is raised only then."""
    future, cancellation = asyncio.ensure_future(work), None
    while not future.done():
        try:
            await asyncio.shield(future)
        except asyncio.CancelledError as error:
            cancellation = error
        except Exception:
            break
    if cancellation:
        if not future.cancelled():
            future.exception()  # Marks it as seen.
        raise cancellation
    return future.result()
