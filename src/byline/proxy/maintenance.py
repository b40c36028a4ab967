"""What a proxy does between calls: it watches those under way, and purges the store."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

from byline.core.config import Settings
from byline.core.errors import BylineError
from byline.core.system import memory
from byline.core.system.steady_clock import SteadyClock, read_clock
from byline.llm.routing.switches import WATCH_SECONDS
from byline.proxy.logs import report
from byline.proxy.services import ProxyServices
from byline.store import Database, StoreError
from byline.store.db.driver import Driver
from byline.store.ledger import retention
from byline.store.ledger.writer import Ledger
from byline.store.sessions import idempotency

_RECOVER_SECONDS = 15
_IDLE_SECONDS = 5
_TIDY_SECONDS = 3600


async def watch(services: ProxyServices) -> None:
    """One timer for every call's time limits and kill switches, and for edits to the settings."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        switches: dict[str, str] = {}
        with suppress(BylineError):
            services.policy.current()
            if services.under_way:
                switches = await services.reading(services.switches, services.reader)
        now = time.monotonic()
        for scope in services.under_way.values():
            scope.check(switches, now)


async def recover(services: ProxyServices, ledger: Ledger) -> None:
    """Closes the receipts of proxies that died, and our own that the store could not take."""
    with suppress(StoreError):  # The next call meets the same fault, and can report it.
        if await services.reading(ledger.has_dead_writers, services.reader):
            closed = await services.recorder.commit_apart(ledger.close_abandoned)
            if closed:
                report("recovered", receipts=closed)
        while unclosed := services.unclosed.copy():
            # A server may still be committing what we took to have failed.
            await asyncio.to_thread(services.reader.kind.wait_for_receipts)
            for write in unclosed:
                await services.recorder.commit(write)
                with suppress(ValueError):  # A proxy that is stopping can be in here twice.
                    services.unclosed.remove(write)


async def recover_periodically(services: ProxyServices, ledger: Ledger) -> None:
    while True:
        for _ in range(_RECOVER_SECONDS):
            await asyncio.sleep(1)
            if services.unclosed:
                break
        await recover(services, ledger)


async def release_memory_when_idle(services: ProxyServices) -> None:
    used = asyncio.Event()
    services.observers.append(lambda *_: used.set())
    while True:
        await used.wait()
        used.clear()
        await asyncio.sleep(_IDLE_SECONDS)
        if not used.is_set() and not services.under_way:
            services.prefixes.shrink()
            memory.release()


async def purge_periodically(
    services: ProxyServices, database: Database, last_active: float | None
) -> None:
    while True:
        with suppress(BylineError):
            settings = services.policy.current()
            clock = await asyncio.to_thread(read_clock, services.home.clock, last_active)
            while await asyncio.to_thread(_purge_some, database, settings, clock):
                settings = services.policy.current()
                if not database.kind.is_remote:
                    await asyncio.sleep(0.1)  # Calls get their turn at the file.
        await asyncio.sleep(_TIDY_SECONDS)


def _purge_some(database: Database, settings: Settings, clock: SteadyClock) -> bool:
    """Where the time is in doubt, each step goes by the reading that deletes less."""
    earlier, later = (datetime.fromtimestamp(it, UTC) for it in clock.bounds(time.time()))
    with Driver(database) as driver, driver.transaction("retention"):
        retention.redate(driver, later)
        idempotency.purge(driver, earlier)
        more = retention.purge(driver, settings.proxy.keep_days, earlier)
    days = settings.proxy.receipt_days
    return more or (days is not None and retention.prune(database, days, earlier))
