"""Keeping the counting of tokens and the review of lanes going while a proxy runs."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any

from byline.proxy.attribution.review import LaneReviewer


def keep_attributing(
    stack: AsyncExitStack, reviewer: LaneReviewer, counting: Coroutine[Any, Any, None]
) -> None:
    stack.push_async_callback(reviewer.review)  # A command's proxy may not last until the next.
    stack.push_async_callback(_stop, asyncio.create_task(reviewer.run()))
    stack.push_async_callback(_stop, asyncio.create_task(counting))


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
