"""What the daemon indexes unasked: conversations, and private files as they change."""

import asyncio
import logging

from byline.agent.exposure.indexing import catch_up
from byline.agent.exposure.private_files import PrivateFiles
from byline.agent.search.indexing import index_batch
from byline.core.errors import BylineError, describe
from byline.server.services import Services

_PAUSE_SECONDS = 3
_SESSIONS_AT_ONCE = 20  # So that the daemon can soon stop.

log = logging.getLogger(__name__)


async def keep_indexing(services: Services) -> None:
    """Outside clients have no turns, before which private files would be looked at."""
    database = services.store.database
    files, has_backlog = PrivateFiles(database), True
    while True:
        has_indexed = False
        try:
            await asyncio.to_thread(files.refresh, services.settings().privacy.common)
            if has_backlog:
                waiting = await asyncio.to_thread(catch_up, database, _SESSIONS_AT_ONCE)
                has_backlog = waiting > _SESSIONS_AT_ONCE
            has_indexed = await asyncio.to_thread(index_batch, database)
        except (BylineError, OSError) as error:
            log.warning("%s", describe(error))
            await asyncio.sleep(20 * _PAUSE_SECONDS)
        await asyncio.sleep(0.05 if has_backlog or has_indexed else _PAUSE_SECONDS)
