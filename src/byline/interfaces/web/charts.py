"""From daily figures to the shapes of a chart, in percent of its box. No I/O."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Series = Mapping[str, Mapping[str, float]]  # By name, then by day.


class ChartMark(NamedTuple):
    """One bar or point."""

    colour: int
    x: float
    y: float
    height: float  # 0 for a point.
    title: str
    joined_to: tuple[float, float] | None = None


class Chart(NamedTuple):
    """All that is needed to draw one chart."""

    marks: list[ChartMark]
    slot: float  # The width of a day.
    ticks: list[str]  # From the top down.


def bars(series: Series, days: Sequence[str], words: Callable[[float], str]) -> Chart:
    top = round_up(max(sum(it.get(day, 0) for it in series.values()) for day in days))
    marks, slot = [], 100 / len(days)
    for place, day in enumerate(days):
        y = 100.0
        for colour, (name, values) in enumerate(series.items()):
            if value := values.get(day):
                y -= (height := 100 * value / top)
                marks.append(
                    ChartMark(colour, place * slot, y, height, f"{day}, {name}: {words(value)}")
                )
    return Chart(marks, slot, [words(top), words(top / 2), words(0)])


def lines(series: Series, days: Sequence[str], words: Callable[[float], str]) -> Chart:
    top = round_up(max((value for it in series.values() for value in it.values()), default=0))
    marks, slot = [], 100 / len(days)
    for colour, (name, values) in enumerate(series.items()):
        previous = None
        for place, day in enumerate(days):
            if day in values:
                point = (place + 0.5) * slot, 100 - 100 * values[day] / top
                title = f"{day}, {name}: {words(values[day])}"
                marks.append(ChartMark(colour, *point, 0, title, previous))
                previous = point
    return Chart(marks, slot, [words(top), words(top / 2), words(0)])


def round_up(value: float) -> float:
    """To a number whose half is round too."""
    if value <= 0:
        return 2
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (2, 4, 6, 8, 10) if step * unit >= value * (1 - 1e-9))
