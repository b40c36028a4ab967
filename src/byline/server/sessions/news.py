"""What workers tell of a turn, on its way from the store to a daemon's subscribers."""

import msgspec

from byline.server.event_bus import EventBus
from byline.server.events import Appended, SessionEvent

POLL_SECONDS = 0.15

_decoder = msgspec.json.Decoder(list[SessionEvent | Appended])


def publish_news(bus: EventBus, messages: dict[int, str]) -> None:
    for body in messages.values():
        for item in _decoder.decode(body):
            bus.publish(item)
