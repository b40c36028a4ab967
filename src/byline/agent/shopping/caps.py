"""The limits on one order and on a month's. No I/O."""

from datetime import datetime
from zoneinfo import ZoneInfo

from byline.core.config import Settings
from byline.core.config.shopping import ShoppingSettings
from byline.core.conversation import timestamp
from byline.core.errors import BylineError
from byline.core.money import minor_units, money
from byline.core.system import timetable


class OverCap(BylineError):
    """A purchase would pass one of the user's caps."""


def month_start(settings: Settings, now: datetime) -> str:
    """Of the calendar month where the user is."""
    zone = timetable.check_zone(settings.timezone) if settings.timezone else timetable.local_zone()
    local = now.astimezone(ZoneInfo(zone))
    return timestamp(datetime(local.year, local.month, 1, tzinfo=local.tzinfo))


def check_caps(shopping: ShoppingSettings, total: int, currency: str, spent: int) -> None:
    """Byline knows no exchange rates, so a currency that a cap leaves out would get round it."""
    limits = (("per_order", shopping.per_order, 0), ("per_month", shopping.per_month, spent))
    for name, caps, already in limits:
        if not caps:
            continue
        if currency not in caps:
            raise OverCap(f"Nothing was bought: shopping.{name} has no cap in {currency}.")
        if total + already > (cap := minor_units(caps[currency], currency)):
            used = f", of which {money(already, currency)} is used" if already else ""
            raise OverCap(
                f"Nothing was bought: {money(total, currency)} is over the user's cap of "
                f"{money(cap, currency)} (shopping.{name}){used}."
            )
