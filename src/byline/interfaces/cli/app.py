"""The `byline` command, and the one place where errors become messages and exit statuses."""

import io
import os
import sys
from typing import Annotated

import typer

from byline import __version__
from byline.core.errors import BylineError, describe
from byline.interfaces.cli.admin import doctor, sandbox, serve, store, worker
from byline.interfaces.cli.agent import approvals, connectors, memory, network, privacy, skills
from byline.interfaces.cli.clients import connect, proxy, tokens
from byline.interfaces.cli.conversations import commands, schedules, sessions, undo
from byline.interfaces.cli.evals import (
    compare,
    consent,
    experiment,
    export,
    feedback,
    rollout,
    trainer,
)
from byline.interfaces.cli.models import explain, keys, kill, models, register, revive, use
from byline.interfaces.cli.records import audit, capture, receipts, seen, usage, verify
from byline.interfaces.cli.terminal.output import complain

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    commands.run,
    commands.chat,
    undo.undo,
    seen.seen,
    serve.serve,
    worker.worker,
    memory.memory,
    skills.skills,
    connectors.connectors,
    network.network,
    models.models,
    use.use,
    proxy.proxy,
    connect.connect,
    explain.explain,
    kill.kill,
    revive.revive,
    usage.usage,
    receipts.receipts,
    capture.capture,
    verify.verify,
    audit.audit,
    compare.compare,
    consent.consent,
    export.export,
    rollout.rollout,
    register.register,
    doctor.doctor,
):
    app.command()(command)
# A score can be below 0, which is then no option.
app.command(context_settings={"ignore_unknown_options": True})(feedback.feedback)
app.add_typer(experiment.app, name="experiment")
app.add_typer(trainer.app, name="trainer")
app.add_typer(sessions.app, name="sessions")
app.add_typer(privacy.app, name="privacy")
app.add_typer(approvals.app, name="approvals")
app.add_typer(schedules.app, name="schedules")
app.add_typer(store.app, name="store")
app.add_typer(sandbox.app, name="sandbox")
app.add_typer(keys.app, name="keys")
app.add_typer(tokens.app, name="tokens")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"byline {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A personal agent whose every answer says which model wrote it, and why."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        app(prog_name="byline")
    except BylineError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        complain(describe(error))
        # If it is standard output that is full, flushing it at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
