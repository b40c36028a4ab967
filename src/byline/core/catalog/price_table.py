"""What tokens cost, in US dollars per million: for which names, and when."""

import re
from datetime import date, datetime, time
from typing import Annotated

from msgspec import Meta, Struct

from byline.core.conversation import Usage

Rate = Annotated[float, Meta(ge=0, le=1e6)]


class Price(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A model's rates, in US dollars per million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None  # Without a rate of their own, cached tokens cost `input`.
    cache_write: Rate | None = None
    long_after: int | None = None  # A longer prompt puts the whole call at the `long` rates.
    long: "Price | None" = None

    def cost(self, usage: Usage) -> float:
        if self.long and self.long_after is not None and usage.prompt > self.long_after:
            return self.long.cost(usage)
        microdollars = (
            usage.input * self.input
            + usage.cache_read * (self.input if self.cache_read is None else self.cache_read)
            + usage.cache_write * (self.input if self.cache_write is None else self.cache_write)
            + usage.output * self.output
        )
        return round(microdollars / 1e6, 10)


class Clause(Struct, frozen=True, array_like=True):
    """A test of a model's name, in lower case."""

    kind: str
    text: str = ""
    parts: tuple["Clause", ...] = ()

    def matches(self, name: str) -> bool:
        match self.kind:
            case "equals":
                return name == self.text
            case "starts_with":
                return name.startswith(self.text)
            case "ends_with":
                return name.endswith(self.text)
            case "contains":
                return self.text in name
            case "regex":
                return bool(re.search(self.text, name))
            case "or_":
                return any(it.matches(name) for it in self.parts)
            case "and_":
                return all(it.matches(name) for it in self.parts)
        return False


class Period(Struct, frozen=True, array_like=True):
    """A price, and when it applies."""

    price: Price | None  # None for a model that is not priced by the token.
    since: date | None = None
    daily: tuple[time, time] | None = None

    def holds_at(self, moment: datetime) -> bool:
        if self.daily:
            (start, end), now = self.daily, moment.timetz()
            return start <= now < end if start <= end else not end <= now < start
        return self.since is None or self.since <= moment.date()


class PricedModel(Struct, frozen=True, array_like=True):
    """The names that a model goes by, and its prices. The last that holds is the one."""

    names: Clause
    periods: list[Period]
