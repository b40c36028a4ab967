"""`byline schedules`."""

from typing import Annotated

import typer
from msgspec.structs import asdict

from byline.core.config import Home, load_settings
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson, Model, Private, Workspace
from byline.interfaces.cli.paths import chosen_workspace, model_name
from byline.interfaces.cli.terminal.output import list_rows, local_time, say, warn, write

app = typer.Typer()

_OUTCOMES = {None: "-", "quiet": "nothing to report", "waiting": "needs approval"}


@app.callback(invoke_without_command=True)
def schedules(context: typer.Context, as_json: AsJson = False) -> None:
    """List, add or remove tasks that run at set times.

    With no command, list them. They run only while `byline serve` does.
    """
    if context.invoked_subcommand:
        return
    from byline.server.schedule_status import schedule_statuses

    with open_store() as database:
        found = [asdict(schedule) for schedule in schedule_statuses(database)]
    columns = {
        "SCHEDULE": lambda row: row["id"],
        "NEXT": lambda row: local_time(row["next"]) if row["next"] else "-",
        "REPEATS": lambda row: f"{row['repeats']} ({row['zone']})" if row["cron"] else "-",
        "LAST RUN": lambda row: _OUTCOMES.get(row["last_outcome"], row["last_outcome"]),
        "LAST SESSION": lambda row: row["last_session"] or "-",
        "WORKSPACE": lambda row: (
            (row["workspace"] or "-") + (" (private)" if row["private"] else "")
        ),
        "TASK": lambda row: ("(quiet) " if row["quiet"] else "") + row["task"],
    }
    list_rows(found, as_json, columns, "There are no schedules. See `byline schedules add --help`.")
    for row in () if as_json else found:
        if row["last_error"]:
            warn(f"The last run of {row['id']} failed. {row['last_error']}")


@app.command()
def add(
    task: Annotated[str, typer.Argument(metavar="TASK", help="What to do.")],
    cron: Annotated[
        str | None,
        typer.Option(metavar="FIELDS", help='Repeat at these times, as in "30 8 * * mon-fri".'),
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Run once: 2026-01-31T09:30, 09:30 or 2h.")
    ] = None,
    zone: Annotated[
        str | None, typer.Option(metavar="NAME", help="As in Europe/Paris; by default, yours.")
    ] = None,
    model: Model = None,
    workspace: Workspace = None,
    private: Private = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Tell you only if it has something to report, or fails.")
    ] = False,
) -> None:
    """Schedule a task, and print the schedule's id.

    Give --at to run it once, or --cron to repeat it.
    """
    from byline.agent.schedules import ScheduleRequest, in_words, make
    from byline.interfaces.cli.connection import daemon_is_running
    from byline.interfaces.cli.models.names import warn_if_unlisted
    from byline.llm.routing import resolve
    from byline.store.sessions.schedules import add_schedule

    home, folder = Home.locate(), str(chosen_workspace(workspace))
    task = task.encode(errors="replace").decode()
    model = model and model_name(model)
    wanted = ScheduleRequest(task, folder, cron, at, zone, model, private, quiet)
    made = make(wanted, settings := load_settings(home.config))
    if model:
        warn_if_unlisted(resolve(model, settings), settings)
    with open_store(home) as database:
        add_schedule(database, made)
    write(made.id)
    say(f"It will run {in_words(made)}.")
    if not daemon_is_running(home):
        warn("Schedules run only while `byline serve` does, and it is not running.")


@app.command()
def remove(
    schedule: Annotated[
        str, typer.Argument(metavar="SCHEDULE", help="Its id, from `byline schedules`.")
    ],
) -> None:
    """Remove a schedule. The sessions that it has started stay."""
    from byline.store.sessions.schedules import remove_schedule

    with open_store() as database:
        remove_schedule(database, schedule)
    write(f"Removed {schedule}.")
