"""Experiments' reports, with a plot of each metric's intervals, and the forms that run them."""

from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from byline.core.config import Settings
from byline.core.config.settings import Experiment
from byline.core.errors import UsageError
from byline.evals.experiments import editing, wording
from byline.evals.experiments import report as reports
from byline.evals.experiments.figures import METRICS, Arm, Figure
from byline.interfaces.web.charts import round_up
from byline.interfaces.web.model_checks import check_model
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    settings_of,
    writes,
)
from byline.llm.routing import resolve
from byline.server.reports.models import model_rows
from byline.store.ledger.experiments import experiments as with_receipts
from byline.store.ledger.spending import calls_by_model

routes = web.RouteTableDef()

_MOST_FIELDS = 1000  # Of one kind, in a form.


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
    if not (name := request.match_info.get("name") or next(iter(names), None)):
        return _new_page(request)
    report = database_of(request).query(reports.report, settings, name)
    shown = {metric: wording.arms_for(metric, report.arms) for metric in METRICS}
    return page(
        request,
        "experiments.html",
        names=names,
        report=report,
        design=settings.experiments.get(report.experiment),
        unusable=_unusable(settings, report.experiment),
        default=settings.default,
        models=_models(request),
        plots={metric: plot(metric, arms) for metric, arms in shown.items() if arms},
        words=wording,
    )


def _unusable(settings: Settings, name: str) -> str | None:
    """It is still shown, so that it can be mended or ended here."""
    running = settings.experiments.get(name)
    for model in (*running.arms, *running.shadows) if running else ():
        try:
            resolve(model, settings)
        except UsageError:
            return f"There is no model {model}. Change the models, or end the experiment."
    return None


def _new_page(request: web.Request) -> web.Response:
    settings = settings_of(request)
    return page(
        request,
        "new_experiment.html",
        names=database_of(request).query(reports.names, settings),
        free_routes=[it for it in settings.routes if not settings.experiment_on(it)],
        default=settings.default,
        models=_models(request),
    )


routes.get("/new-experiment")(reads(_new_page))  # Any name under /experiments/ could be taken.


@routes.post("/new-experiment")
@writes
def start(request: web.Request) -> web.Response:
    name, as_default = form(request, "name", "as_default")
    used = database_of(request).query(with_receipts)
    name = editing.start(_config(request), name, _design(request), used, bool(as_default))
    return go_to(f"/experiments/{name}")


@routes.post("/experiments/{name}")
@writes
def change(request: web.Request) -> web.Response:
    used, name = database_of(request).query(with_receipts), request.match_info["name"]
    return go_to(f"/experiments/{editing.change(_config(request), name, _design(request), used)}")


@routes.post("/experiments/{name}/end")
@writes
def end(request: web.Request) -> web.Response:
    name, (use,) = request.match_info["name"], form(request, "use")
    editing.end(_config(request), name, use or None)
    has_report = name in database_of(request).query(with_receipts)
    return go_to(f"/experiments/{name}" if has_report else "/experiments")


def _config(request: web.Request) -> Path:
    return request.app[MANAGER].services.home.config


def _design(request: web.Request) -> Experiment:
    def numbered(field: str) -> list[str]:
        return [it.strip() for it in form(request, *(f"{field}{n}" for n in range(_MOST_FIELDS)))]

    arms = [it for it in zip(numbered("arm"), numbered("weight"), strict=True) if it[0]]
    route, percent = form(request, "route", "percent")
    wanted = editing.design(route, arms, [*filter(None, numbered("shadow"))], percent.strip())
    for model in (*wanted.arms, *wanted.shadows):
        check_model(request, model)
    return wanted


def _models(request: web.Request) -> list[str]:
    home, used = request.app[MANAGER].services.home, calls_by_model(database_of(request))
    return [it.model for it in model_rows(home, settings_of(request), used) if it.usable]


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
