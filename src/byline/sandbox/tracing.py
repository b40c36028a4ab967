"""Which files of a workspace are opened while a program runs, by Linux's inotify.

inotify does not say who opened a file. Byline's own opens are counted and taken off, and any other
program's count as the traced one's.
"""

import asyncio
import ctypes
import errno
import os
import struct
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from byline.core.skipped_folders import SKIPPED_BY_SEARCH

_CLOSE, _OPEN, _MOVED_TO, _CREATE, _MOVE_SELF = 0x18, 0x20, 0x80, 0x100, 0x800
_OVERFLOW, _IGNORED, _IS_FOLDER = 0x4000, 0x8000, 0x40000000
_ONLY_FOLDER, _NO_FOLLOW = 0x1000000, 0x2000000
# The kernel merges equal events in a row, so without the closes two opens could count as one.
_WANTED = _OPEN | _CLOSE | _CREATE | _MOVED_TO | _MOVE_SELF | _ONLY_FOLDER | _NO_FOLLOW
_EVENT = struct.Struct("iIII")
_MOST_WATCHED, _MOST_UNWATCHED = 20_000, 200
_SKIPPED = SKIPPED_BY_SEARCH - {"__pycache__"}  # Those are small, and there is one in each folder.

_watchers: dict[Path, "Watcher"] = {}  # Shared, since a user has only 128 in all.


@dataclass(eq=False)
class Trace:
    """The opens between `Watcher.begin` and `Watcher.end`."""

    is_whole: bool = True  # False if events were lost.
    unwatched: set[str] = field(default_factory=set)  # Folders in which anything may have been.
    opens: Counter[str] = field(default_factory=Counter)
    own: Counter[str] = field(default_factory=Counter)

    def copy(self) -> "Trace":
        return Trace(self.is_whole, self.unwatched.copy(), self.opens.copy(), self.own.copy())

    @property
    def opened(self) -> list[str]:
        return sorted(path for path, count in self.opens.items() if count > self.own[path])


@contextmanager
def own_open(path: Path) -> Iterator[None]:
    """Around an open by Byline itself, in any thread."""
    traces = [trace for watcher in list(_watchers.values()) for trace in list(watcher.traces)]
    yield
    for trace in traces:
        trace.own[str(path)] += 1


class Watcher:
    """Watches one workspace's folders, for all the sessions of this process that work in it."""

    def __init__(self, workspace: Path, skip: Callable[[str], bool]) -> None:
        self.traces: set[Trace] = set()
        self._workspace, self._skip = workspace, skip
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int | None = None
        self._folders: dict[int, str] = {}
        self._unwatched: set[str] = set()
        self._is_stale, self._is_too_large = True, False
        self._starting, self._users = asyncio.Lock(), 0

    @classmethod
    def acquire(cls, workspace: Path, skip: Callable[[str], bool]) -> "Watcher":
        watcher = _watchers.get(workspace) or _watchers.setdefault(workspace, cls(workspace, skip))
        watcher._users += 1
        return watcher

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            del _watchers[self._workspace]
            self._stop()

    async def begin(self) -> Trace:
        async with self._starting:
            self.drain()
            if self._is_stale and not self._is_too_large and sys.platform == "linux":
                await self._start()
        trace = Trace(not self._is_stale, set(filter(os.path.isdir, self._unwatched)))
        self.traces.add(trace)
        return trace

    def end(self, trace: Trace) -> None:
        self.drain()
        self.traces.discard(trace)

    def drain(self) -> None:
        """Takes in all that has happened so far."""
        for number, mask, name in self._events():
            folder = self._folders.get(number)
            if mask & _OVERFLOW or (
                mask & (_MOVE_SELF | _IGNORED) and folder == str(self._workspace)
            ):
                self._give_up()
            elif mask & _IGNORED:
                self._folders.pop(number, None)
            elif folder is None:
                continue
            elif mask & _IS_FOLDER:
                if mask & (_CREATE | _MOVED_TO):
                    for _ in self._watch(os.path.join(folder, name)):
                        pass
            elif mask & _OPEN:
                self._note(os.path.join(folder, name))

    async def _start(self) -> None:
        self._stop()
        if (descriptor := self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
            return
        self._descriptor, self._is_stale = descriptor, False
        asyncio.get_running_loop().add_reader(descriptor, self.drain)
        try:
            for count, _ in enumerate(self._watch(str(self._workspace)), 1):
                if count % 200 == 0:
                    await asyncio.sleep(0)  # For other work, and for the events of this walk.
        except asyncio.CancelledError:
            self._give_up()
            raise

    def _stop(self) -> None:
        self._give_up()
        if self._descriptor is not None:
            asyncio.get_running_loop().remove_reader(self._descriptor)
            os.close(self._descriptor)
        self._descriptor, self._folders, self._unwatched = None, {}, set()

    def _give_up(self) -> None:
        self._is_stale = True
        for trace in self.traces:
            trace.is_whole = False

    def _watch(self, top: str) -> Iterator[None]:
        """Watches `top` and the folders in it, the nearest first. It pauses after each."""
        waiting = deque([top])
        while waiting and not self._is_stale:
            folder = waiting.popleft()
            if self._skip(folder) or (is_new := self._add(folder)) is None:
                continue
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    elif is_new:  # It may have been opened before the watch was in place.
                        self._note(entry.path)
            yield

    def _add(self, folder: str) -> bool | None:
        """Whether the watch is new, as a renamed folder's is not. None if there is none."""
        is_skipped = os.path.basename(folder) in _SKIPPED and folder != str(self._workspace)
        if not is_skipped and len(self._folders) < _MOST_WATCHED:
            number = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _WANTED)
            if number >= 0:
                is_new, self._folders[number] = number not in self._folders, folder
                return is_new
            if ctypes.get_errno() in (errno.ENOENT, errno.ENOTDIR):
                return None
        self._unwatched.add(folder)
        for trace in self.traces:
            trace.unwatched.add(folder)
        if len(self._unwatched) > _MOST_UNWATCHED:
            self._is_too_large = True
            self._stop()
        return None

    def _note(self, path: str) -> None:
        for trace in self.traces:
            trace.opens[path] += 1

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while self._descriptor is not None:
            try:
                data = os.read(self._descriptor, 2**18)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                number, mask, _, size = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + size
                if not mask & _CLOSE:
                    yield number, mask, os.fsdecode(data[offset - size : offset].rstrip(b"\0"))
            if len(data) < 2**17:  # The queue was empty, and a busy program must not keep us here.
                return
