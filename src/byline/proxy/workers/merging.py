"""Adding up the workers' metrics. No I/O."""

from collections.abc import Iterable, Iterator

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families

# Other gauges tell of the store, the settings or a limit, which the workers share.
_ADDED_GAUGES = (
    "byline_calls_under_way",
    "process_resident_memory_bytes",
    "process_virtual_memory_bytes",
    "process_open_fds",
)


class _Total:
    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}
        self._values: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}

    def add(self, family: Metric) -> None:
        self._families.setdefault(
            family.name, Metric(family.name, family.documentation, family.type)
        )
        is_added = family.type != "gauge" or family.name in _ADDED_GAUGES
        pick = min if family.name.endswith(("_created", "_start_time_seconds")) else max
        for sample in family.samples:
            key, value = (family.name, sample.name, tuple(sample.labels.items())), sample.value
            if (before := self._values.get(key)) is not None:
                value = before + value if is_added else pick(before, value)
            self._values[key] = value

    def collect(self) -> Iterator[Metric]:
        for (family, name, labels), value in self._values.items():
            self._families[family].add_sample(name, dict(labels), value)
        yield from self._families.values()


def merged(expositions: Iterable[bytes], *, gauges: bool = True) -> bytes:
    """Without `gauges`, only what still counts once those workers have gone."""
    total = _Total()
    for exposition in expositions:
        for family in text_string_to_metric_families(exposition.decode()):
            if gauges or family.type != "gauge":
                total.add(family)
    return generate_latest(total)
