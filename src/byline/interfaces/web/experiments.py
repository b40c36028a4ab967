"""Experiments' reports, with a plot of each metric's intervals."""

from typing import NamedTuple

from aiohttp import web

from byline.evals.experiments import report as reports
from byline.evals.experiments import wording
from byline.evals.experiments.figures import METRICS, Arm, Figure
from byline.interfaces.web.charts import round_up
from byline.interfaces.web.pages import (
    database_of,
    page,
    reads,
    settings_of,
)

routes = web.RouteTableDef()


class PlotRow(NamedTuple):
    """One arm's line in a plot."""

    arm: Arm
    figure: Figure
    mean: float | None  # These two are in percent of the plot's width.
    interval: tuple[float, float] | None


class Plot(NamedTuple):
    """One metric's means and intervals, for every arm."""

    title: str
    rows: list[PlotRow]
    ends: tuple[str, str]


@routes.get("/experiments")
@routes.get("/experiments/{name}")
@reads
def experiments(request: web.Request) -> web.Response:
    settings = settings_of(request)
    names = database_of(request).query(reports.names, settings)
    name = request.match_info.get("name") or next(iter(names), None)
    report = database_of(request).query(reports.report, settings, name) if name else None
    shown = {metric: wording.arms_for(metric, report.arms if report else []) for metric in METRICS}
    plots = {metric: plot(metric, arms) for metric, arms in shown.items() if arms}
    return page(request, "experiments.html", names=names, report=report, plots=plots, words=wording)


def plot(metric: str, arms: list[Arm]) -> Plot:
    figures = [arm.metrics[metric] for arm in arms]
    values = [
        it for each in figures for it in (each.mean, *(each.interval or ())) if it is not None
    ]
    least, most = min(values, default=0), max(values, default=0)
    left = -round_up(-least) if least < 0 else 0
    right = 1 if METRICS[metric].is_share and most <= 1 else round_up(most)
    # These two lie close to one end, where the whole scale would hide every difference.
    if metric == "errors" and most:
        right = min(round_up(most), 1)
    elif metric == "validity" and 0 < least < 1:
        left = 1 - min(round_up(1 - least), 1)

    def place(value: float) -> float:
        return round(100 * (value - left) / (right - left), 2)

    rows = [
        PlotRow(
            arm,
            it,
            None if it.mean is None else place(it.mean),
            (place(it.interval.low), place(it.interval.high)) if it.interval else None,
        )
        for arm, it in zip(arms, figures, strict=True)
    ]
    ends = wording.amount(metric, left), wording.amount(metric, right)
    return Plot(METRICS[metric].title, rows, ends)
