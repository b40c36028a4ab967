"""From genai-prices' objects to those of `price_table`."""

from dataclasses import fields
from typing import Any

from genai_prices import types
from genai_prices.data import providers

from byline.core.catalog.price_table import Clause, Period, Price, PricedModel


def models_by_provider() -> dict[str, list[PricedModel]]:
    """A provider's own models come first, and then those of the makers that it resells."""
    own = {provider.id: [*map(_model, provider.models)] for provider in providers}
    sources = {it.id: [it.id, *(it.fallback_model_providers or ())] for it in providers}
    return {
        name: [model for source in among for model in own.get(source, ())]
        for name, among in sources.items()
    }


def _model(model: types.ModelInfo) -> PricedModel:
    if isinstance(model.prices, types.ModelPrice):
        return PricedModel(_clause(model.match), [Period(_price(model.prices))])
    return PricedModel(_clause(model.match), [*map(_period, model.prices)])


def _clause(clause: Any) -> Clause:
    (kind,) = (it.name for it in fields(clause))
    if isinstance(operand := getattr(clause, kind), str):
        return Clause(kind, operand if kind == "regex" else operand.lower())
    return Clause(kind, parts=tuple(map(_clause, operand)))


def _period(conditional: types.ConditionalPrice) -> Period:
    price = _price(conditional.prices)
    match conditional.constraint:
        case types.StartDateConstraint(start_date=since):
            return Period(price, since=since)
        case types.TimeOfDateConstraint(start_time=start, end_time=end):
            return Period(price, daily=(start, end))
    return Period(price)


def _price(prices: types.ModelPrice) -> Price | None:
    names = ("input", "output", "cache_read", "cache_write")
    rates = {name: rate for name in names if (rate := getattr(prices, f"{name}_mtok")) is not None}
    return _tiered(rates, after=0) if "input" in rates and "output" in rates else None


def _tiered(rates: dict[str, Any], after: int) -> Price:
    """The price for prompts longer than `after`, linked to the tiers above it."""
    flat: dict[str, Any] = {}
    later = []
    for name, rate in rates.items():
        flat[name] = float(getattr(rate, "base", rate))
        for tier in getattr(rate, "tiers", ()):
            if tier.start <= after:
                flat[name] = float(tier.price)
            else:
                later.append(tier.start)
    if not later:
        return Price(**flat)
    return Price(**flat, long_after=min(later), long=_tiered(rates, min(later)))
