"""Whether the store could take a receipt, as `/healthz` reports it."""

import asyncio
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from byline.proxy.logs import report
from byline.proxy.recorder import Recorder
from byline.store import Database, StoreError
from byline.store.db import health
from byline.store.db.backend import StoreDamaged, StoreFull

_LEAST_FREE_BYTES = 2**20
_QUICK_SECONDS = 0.25  # A scan that takes longer is not made for each request.
_REST_FACTOR = 100  # So that scans of a large store take a hundredth of one core.


class StoreHealth:
    """Checks the store in a thread, for one request at a time."""

    def __init__(self, database: Database, recorder: Recorder) -> None:
        self._database, self._recorder = database, recorder
        self._checking: asyncio.Task[str] | None = None
        self._scanning: asyncio.Task[None] | None = None
        self._next_scan = 0.0
        self._damage: StoreError | None = None  # What the last scan found.
        self._reported = "ok"

    async def status(self) -> str:
        """`ok`, `no_store`, `disk_full` or `corrupt`."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._check())
        return await asyncio.shield(self._checking)

    async def _check(self) -> str:
        fault = await _fault_in(self._check_access)
        if fault is None:
            await self._scan_if_due()
            fault = self._damage
        if fault is None and self._recorder.has_failed:
            # A load balancer sends no more calls, so none would show that the fault has passed.
            fault = await _fault_in(partial(health.check_writes, self._database))
            self._recorder.has_failed = fault is not None
        status = _status_for(fault)
        if fault and status != self._reported:  # The route needs no token, so the cause goes here.
            report("store_fault", status=status, problem=str(fault))
        self._reported = status
        return status

    def _check_access(self) -> None:
        kind = self._database.kind
        self._database.query(lambda driver: driver.run("SELECT 1"))
        if not kind.is_remote and shutil.disk_usage(Path(kind.name)).free < _LEAST_FREE_BYTES:
            raise StoreFull(f"The disk that holds {kind.name} is full.")

    async def _scan_if_due(self) -> None:
        if self._scanning and not self._scanning.done():
            return
        if time.monotonic() >= self._next_scan:
            self._scanning = asyncio.create_task(self._scan())
            await asyncio.wait([self._scanning], timeout=4 * _QUICK_SECONDS)

    async def _scan(self) -> None:
        started = time.monotonic()
        scan = partial(health.check_tables, self._database, with_indexes=False)
        self._damage = await _fault_in(scan)
        seconds = time.monotonic() - started
        is_conclusive = self._damage is None or isinstance(self._damage, StoreDamaged)
        if is_conclusive and seconds > _QUICK_SECONDS:
            self._next_scan = time.monotonic() + seconds * _REST_FACTOR


async def _fault_in(check: Callable[[], None]) -> StoreError | None:
    try:
        await asyncio.to_thread(check)
    except StoreError as error:
        return error
    except OSError as error:
        return StoreError(str(error))
    return None


def _status_for(fault: StoreError | None) -> str:
    if fault is None:
        return "ok"
    if isinstance(fault, StoreFull):
        return "disk_full"
    return "corrupt" if isinstance(fault, StoreDamaged) else "no_store"
