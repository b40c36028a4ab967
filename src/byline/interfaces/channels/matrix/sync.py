"""Reading a homeserver's stream of events, with no gaps."""

import json

import msgspec
from msgspec import Struct, field

from byline.interfaces.channels.matrix.homeserver import Homeserver, HomeserverError, Json, endpoint

_MESSAGES = {"types": ["m.room.encrypted", "m.room.message"]}
_NOTHING = {"not_types": ["*"]}
_PAGE = 50
_MAX_SKIPPED = 100


class Event(Struct):
    """A message in a room, as the homeserver tells it."""

    event_id: str = ""
    sender: str = ""
    type: str = ""
    content: Json = {}


class Timeline(Struct):
    """A room's newest events."""

    events: list[Event] = []
    limited: bool = False
    prev_batch: str | None = None


class _Room(Struct):
    timeline: Timeline = field(default_factory=Timeline)


class _Rooms(Struct):
    join: dict[str, _Room] = {}
    invite: Json = {}


class _ToDevice(Struct):
    events: list[Json] = []


class Sync(Struct):
    """The answer to /sync."""

    next_batch: str
    rooms: _Rooms = field(default_factory=_Rooms)
    to_device: _ToDevice = field(default_factory=_ToDevice)
    device_one_time_keys_count: dict[str, int] = {}


class _Page(Struct):
    chunk: list[Event] = []
    end: str | None = None


class Waiting(Struct):
    """A message whose key has not come."""

    room: str
    event: Event
    since: float


class Seen(Struct, array_like=True):
    """Which messages of one Megolm session have been read."""

    next: int = 0
    skipped: list[int] = []

    def add(self, index: int) -> bool:
        """Whether it is new."""
        if index >= self.next:
            gap = range(max(self.next, index - _MAX_SKIPPED), index)
            self.next, self.skipped = index + 1, [*self.skipped, *gap][-_MAX_SKIPPED:]
        elif index in self.skipped:
            self.skipped.remove(index)
        else:
            return False
        return True


class Cursor(Struct):
    """It is stored with the messages before it, so those that wait for keys survive a crash."""

    since: str | None = None
    waiting: list[Waiting] = []
    seen: dict[str, Seen] = {}  # The store forgets the messages of a deleted conversation.

    @classmethod
    def parse(cls, text: str | None) -> "Cursor":
        return msgspec.json.decode(text, type=cls) if text else cls()

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


async def sync(server: Homeserver, user: str, since: str | None, wait: float) -> Sync:
    """This lets the homeserver delete the keys that it sent before `since`."""
    timeline = _MESSAGES | {"limit": _PAGE, "not_senders": [user]}
    room = {"timeline": timeline, "ephemeral": _NOTHING, "account_data": _NOTHING}
    wanted = {"room": room, "presence": _NOTHING, "account_data": _NOTHING}
    query: dict[str, str | int] = {"filter": json.dumps(wanted), "timeout": int(wait * 1000)}
    if since:
        query["since"] = since
    return await server.get(endpoint("sync"), Sync, wait, **query)


async def backfilled(server: Homeserver, room: str, timeline: Timeline, since: str) -> list[Event]:
    """All of a room's messages after `since`, oldest first."""
    earlier: list[Event] = []
    start = timeline.prev_batch if timeline.limited else None
    while start:
        query = {"dir": "b", "from": start, "to": since, "filter": json.dumps(_MESSAGES)}
        try:
            page = await server.get(
                endpoint("rooms", room, "messages"), _Page, 0, **query, limit=_PAGE
            )
        except HomeserverError as error:
            if error.status == 403:  # The bot has just been removed from the room.
                break
            raise
        earlier += page.chunk
        start = page.end if page.end != start else None
    return [*reversed(earlier), *timeline.events]
