"""What each lane said of its models when it was last asked. The files can be deleted."""

import time
from contextlib import suppress

import msgspec
from msgspec import Struct

from byline.core.catalog import Model
from byline.core.config.home import Home
from byline.core.config.settings import Lane
from byline.core.system.files import write_private


class LaneListing(Struct, frozen=True):
    """A lane's list of its models."""

    url: str
    time: float
    models: dict[str, Model]

    @property
    def age(self) -> float:
        return abs(time.time() - self.time)


def saved_listing(home: Home, name: str, lane: Lane) -> LaneListing | None:
    try:
        listing = msgspec.json.decode((home.listings / name).read_bytes(), type=LaneListing)
    except (OSError, ValueError):
        return None
    return listing if listing.url == lane.url else None


def save_listing(home: Home, name: str, listing: LaneListing) -> None:
    with suppress(OSError):  # The lane can be asked again.
        home.listings.mkdir(mode=0o700, exist_ok=True)
        write_private(home.listings / name, msgspec.json.encode(listing))
