"""`byline experiment`."""

from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import say, write, write_json, write_table

if TYPE_CHECKING:
    from byline.evals.experiments.figures import ExperimentReport

app = typer.Typer(
    help="Report on experiments that split calls between models.", no_args_is_help=True
)


@app.command()
def report(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="By default, every experiment.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare the arms of an experiment.

    Shows each arm's feedback, valid tool calls, errors, latency and cost. You may look at any time.
    """
    from byline.evals.experiments import report as reports
    from byline.interfaces.cli.running_settings import settings_in_force

    home = Home.locate()
    with open_store(home) as database:
        settings = settings_in_force(home, database)
        names = [name] if name else database.query(reports.names, settings)
        found = [database.query(reports.report, settings, each) for each in names]
    if not found:
        say("There are no experiments. Add [experiments.NAME] to config.toml, with route and arms.")
    for number, each in enumerate(found):
        if number and not as_json:
            write("")
        if as_json:
            write_json(each)
        else:
            _write(each)


def _write(found: "ExperimentReport") -> None:
    from byline.evals.experiments import wording
    from byline.evals.experiments.figures import METRICS

    ended = "" if found.running else " (ended)"
    write(f"Experiment {found.experiment}{ended}", "bold")
    write(f"{found.conclusion}\n")
    counts = (
        (
            wording.name(arm),
            *(f"{it:,}" for it in (arm.conversations, arm.calls, arm.fallbacks, arm.cut)),
        )
        for arm in found.arms
    )
    write_table(("ARM", "CONVERSATIONS", "CALLS", "FALLBACKS", "REFUSED OR CANCELLED"), counts)
    write("")
    rows = []
    for key, metric in METRICS.items():
        for number, arm in enumerate(wording.arms_for(key, found.arms)):
            figure = arm.metrics[key]
            cells = (
                metric.title if number == 0 else "",
                wording.name(arm),
                f"{figure.conversations:,}",
                wording.mean(key, figure),
                wording.span(key, figure.interval),
                wording.span(key, figure.difference, signed=True),
                figure.finding or "",
            )
            rows.append(cells)
    write_table(("", "ARM", "N", "MEAN", "INTERVAL", "AGAINST THE CONTROL", "FINDING"), rows)
