"""`byline experiment`."""

from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import say, write, write_json, write_table
from byline.llm.routing import resolve

if TYPE_CHECKING:
    from byline.evals.experiments.figures import ExperimentReport

_COUNTS = ("conversations", "calls", "failures", "fallbacks", "mismatches", "cut")

app = typer.Typer(help="Run experiments that split calls between models.", no_args_is_help=True)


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
        for running in filter(None, (settings.experiments.get(it.lower()) for it in names)):
            resolve(running.route, settings)  # The proxy would reject a wrong name.
        found = [database.query(reports.report, settings, each) for each in names]
    if not found:
        say("There are no experiments. Begin one with `byline experiment start`.")
    for number, each in enumerate(found):
        if number and not as_json:
            write("")
        if as_json:
            write_json(each)
        else:
            _write(each)


@app.command()
def start(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name that is not yet used.")],
    arms: Annotated[
        list[str] | None,
        typer.Argument(metavar="MODEL[=WEIGHT]", help="The first is the control."),
    ] = None,
    route: Annotated[
        str, typer.Option(metavar="NAME", help="By default, a new route named as the experiment.")
    ] = "",
    shadow: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Send this model a copy of each call.")
    ] = None,
) -> None:
    """Share a route's conversations among models."""
    from byline.evals.experiments import editing
    from byline.store.ledger.experiments import experiments

    weighted = [(model, weight) for model, _, weight in (it.partition("=") for it in arms or ())]
    wanted = editing.design(route, weighted, shadow or ())
    with open_store(home := Home.locate()) as database:
        name = editing.start(home.config, name, wanted, database.query(experiments))
    write(f"{name} is running on the route {wanted.route or name}.")


@app.command()
def end(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The experiment.")],
    use_winner: Annotated[
        bool, typer.Option("--use-winner", help="Put the winner first in the route.")
    ] = False,
) -> None:
    """End an experiment. Its report stays."""
    from byline.evals.experiments import editing
    from byline.evals.experiments import report as reports

    home, winner = Home.locate(), None
    if use_winner:
        with open_store(home) as database:
            found = database.query(reports.report, load_settings(home.config), name)
        if not (winner := found.winner):
            raise UsageError(f"{found.experiment} has no winner. {found.next_step}")
    route = editing.end(home.config, name.lower(), winner)
    write(f"It has ended. The route {route} {f'now uses {winner}' if winner else 'is as it was'}.")


def _write(found: "ExperimentReport") -> None:
    from byline.evals.experiments import wording
    from byline.evals.experiments.figures import METRICS

    ended = "" if found.running else " (ended)"
    write(f"Experiment {found.experiment}{ended}", "bold")
    write(found.conclusion, "yellow" if any(arm.problem for arm in found.arms) else "")
    for line in filter(None, (found.cost_comparison, *found.warnings)):
        write(line)
    write(f"Next: {found.next_step}\n")
    counts = (
        (wording.name(arm), *(f"{getattr(arm, it):,}" for it in _COUNTS)) for arm in found.arms
    )
    write_table(("ARM", *map(str.upper, _COUNTS[:-1]), "REFUSED OR CANCELLED"), counts)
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
                wording.finding(arm, key),
            )
            rows.append(cells)
    write_table(("", "ARM", "N", "MEAN", "INTERVAL", "AGAINST THE CONTROL", "FINDING"), rows)
