"""One thread that does blocking work for an event loop, in order."""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Job = tuple[asyncio.Future[Any], Callable[..., Any], tuple[object, ...]]
_Outcome = tuple[asyncio.Future[Any], Callable[[Any], None], object]


class WorkerThread:
    """Like an executor of one thread, without the second future and the locks of each hand-over."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def run(self, function: Callable[..., T], *args: object) -> asyncio.Future[T]:
        """Cancelling the future does not stop the work."""
        done = asyncio.get_running_loop().create_future()
        self._jobs.put((done, function, args))
        return done

    def shutdown(self) -> None:
        """Waits for the work that it has been given."""
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            _do(*job)
            del job  # Or its arguments would be held until the next one.


def outcome_of(done: asyncio.Future[Any], function: Callable[..., Any], *args: object) -> _Outcome:
    try:
        return done, done.set_result, function(*args)
    except Exception as error:
        return done, done.set_exception, error


def settle(*outcomes: _Outcome) -> None:
    """On the event loop."""
    for done, setter, value in outcomes:
        if not done.cancelled():
            setter(value)


def _do(done: asyncio.Future[Any], function: Callable[..., Any], args: tuple[object, ...]) -> None:
    done.get_loop().call_soon_threadsafe(settle, outcome_of(done, function, *args))
