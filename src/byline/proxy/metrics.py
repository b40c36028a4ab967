"""Prometheus metrics, which count from the start of this process."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from byline.core.conversation import Receipt
from byline.llm.routing.routes import Cooldown
from byline.proxy.services import ProxyServices
from byline.store.ledger import lanes

_MOST_MODELS = 200  # Clients choose the names, and each costs memory here and in Prometheus.
_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Metrics:
    """Counts closed receipts, for Prometheus."""

    def __init__(self, services: ProxyServices) -> None:
        self._services = services
        self._registry = registry = CollectorRegistry()
        self._calls: Counter[tuple[str, ...]] = Counter()
        self._tokens: Counter[tuple[str, ...]] = Counter()
        self._verdicts: Counter[tuple[str, ...]] = Counter()
        self._cost: dict[tuple[str, ...], float] = {}
        self._cooling: dict[str, Cooldown] = {}
        self._switches: dict[str, str] = {}
        self._duration = self._histogram("call_duration", "Time of calls that were sent.")
        self._first_token = self._histogram("first_token", "Time to the first content.")
        ProcessCollector(registry=registry)
        registry.register(self)

    def _histogram(self, name: str, about: str) -> Callable[[str, str], Histogram]:
        """Gives the one for a lane and a model."""
        name, by = f"byline_{name}_seconds", ("lane", "model")
        return cache(Histogram(name, about, by, registry=self._registry, buckets=_SECONDS).labels)

    def count(self, receipt: Receipt) -> None:
        names = (receipt.lane, receipt.model)
        if names not in self._cost and len(self._cost) >= _MOST_MODELS:
            names = (receipt.lane, "other")
        self._cost[names] = self._cost.get(names, 0) + (receipt.cost or 0)
        self._calls[*names, receipt.status, receipt.error_kind or ""] += 1
        if receipt.verdict:
            self._verdicts[*names, receipt.verdict] += 1
        for kind in receipt.usage.__struct_fields__:
            self._tokens[*names, kind] += getattr(receipt.usage, kind)
        if receipt.duration_ms is not None:
            self._duration(*names).observe(receipt.duration_ms / 1000)
        if receipt.first_token_ms is not None:
            self._first_token(*names).observe(receipt.first_token_ms / 1000)

    async def exposition(self) -> bytes:
        services = self._services
        self._cooling = await services.reading(lanes.cooling, services.reader)
        self._switches = await services.reading(services.switches, services.reader)
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        services, by = self._services, ["lane", "model"]
        yield _family(
            CounterMetricFamily,
            "calls",
            "Closed receipts.",
            [*by, "status", "error_kind"],
            self._calls,
        )
        yield _family(
            CounterMetricFamily, "tokens", "Tokens, in disjoint kinds.", [*by, "kind"], self._tokens
        )
        yield _family(CounterMetricFamily, "verdicts", "Replies.", [*by, "verdict"], self._verdicts)
        yield _family(CounterMetricFamily, "cost_dollars", "Known costs.", by, self._cost)
        yield _family(
            GaugeMetricFamily,
            "calls_under_way",
            "In this process.",
            [],
            {(): len(services.under_way)},
        )
        cooling = {(name,): left.seconds for name, left in self._cooling.items()}
        yield _family(GaugeMetricFamily, "cooldown_seconds", "Time left.", ["target"], cooling)
        off = {(target,): 1 for target in self._switches}
        yield _family(GaugeMetricFamily, "switched_off", "Kill switches.", ["target"], off)
        stale = {(): int(services.policy.problem is not None)}
        yield _family(
            GaugeMetricFamily,
            "settings_rejected",
            "1 while config.toml is not in force.",
            [],
            stale,
        )


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    about: str,
    labels: list[str],
    values: Mapping[Any, float],
) -> Metric:
    family = kind(f"byline_{name}", about, labels=labels)
    for names, value in values.items():
        family.add_metric(names, value)
    return family
