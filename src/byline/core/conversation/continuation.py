"""Sending the proxy only what a session's request adds to its last one. No I/O.

The proxy names each request that it keeps in a header of its reply. A later call may cite that
name. If the proxy does not have it, it answers 409 before it has done anything, and the
agent sends the whole request.
"""

import asyncio
from collections import OrderedDict
from typing import NamedTuple

from msgspec.structs import replace

from byline.core.conversation.events import Base, Call
from byline.core.conversation.messages import Message, Request
from byline.core.conversation.prefixes import Checkpoints, History

KEPT_HEADER = "x-byline-kept"

_MOST_BYTES = 32 * 2**20  # As JSON, of all sessions together.
_MOST_SESSIONS = 1000
_SECONDS = 120.0


class Kept(NamedTuple):
    """A whole request, under the proxy's name for it."""

    name: str
    request: Request
    size: int  # Of all the bodies that it was put together from, so never too low.


class LastRequests:
    """Each session's latest request, for a short while and within a bound on memory."""

    def __init__(self, most_bytes: int = _MOST_BYTES, seconds: float = _SECONDS) -> None:
        self._most_bytes, self._seconds, self._size = most_bytes, seconds, 0
        self._kept: OrderedDict[str, tuple[Kept, asyncio.TimerHandle]] = OrderedDict()

    def take(self, session: str) -> Kept | None:
        if session not in self._kept:
            return None
        kept, expiry = self._kept.pop(session)
        expiry.cancel()
        self._size -= kept.size
        return kept

    def keep(self, session: str, kept: Kept) -> bool:
        """False if it is too large. The sessions that have been idle longest make room."""
        self.take(session)
        if kept.size > self._most_bytes:
            return False
        expiry = asyncio.get_running_loop().call_later(self._seconds, self.take, session)
        self._kept[session] = kept, expiry
        self._size += kept.size
        while self._size > self._most_bytes or len(self._kept) > _MOST_SESSIONS:
            self.take(next(iter(self._kept)))
        return True


def shortened(call: Call, earlier: Kept) -> Call:
    """Without what `earlier` has already. It is `call` itself if they share no message."""
    old, new = earlier.request, call.request
    if not (shared := _shared(old.messages, new.messages)):
        return call
    # Equal schemas can have their keys in another order, which a provider's cache would notice.
    has_prompt = new.tools is old.tools and new.system == old.system
    rest = replace(new, system="", tools=()) if has_prompt else new
    rest = replace(rest, messages=new.messages[shared:])
    return replace(call, request=rest, base=Base(earlier.name, shared, has_prompt))


def completed(call: Call, earlier: Kept | None) -> Call | None:
    """The call that was shortened, or None if it does not build on `earlier`.

    Its messages are a `History`, so that the proxy's work on those that it had is not repeated.
    """
    if not (base := call.base):
        return _with_history(call, call.request, (), Checkpoints()) if call.session else call
    if not earlier or earlier.name != base.name:
        return None
    old = earlier.request
    if not 0 < base.messages <= len(old.messages):
        return None
    assert isinstance(old.messages, History)
    rest = call.request
    if base.has_prompt:
        rest = replace(rest, system=old.system, tools=old.tools)
    return _with_history(call, rest, old.messages[: base.messages], old.messages.checkpoints)


def _with_history(
    call: Call, rest: Request, start: tuple[Message, ...], checkpoints: Checkpoints
) -> Call:
    messages = History.of(start + rest.messages, checkpoints, len(start) + len(rest.messages))
    return replace(call, request=replace(rest, messages=messages), base=None)


def _shared(old: tuple[Message, ...], new: tuple[Message, ...]) -> int:
    if new[: len(old)] == old:  # As a rule they are the same objects, which is quick to see.
        return len(old)
    pairs = enumerate(zip(old, new, strict=False))
    return next((place for place, (was, now) in pairs if was != now), len(new))
