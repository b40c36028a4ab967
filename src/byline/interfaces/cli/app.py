"""The `byline` command, and the one place where errors become messages and exit statuses."""

import io
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer
from typer.core import TyperGroup

from byline import __version__
from byline.core.errors import BylineError, describe
from byline.interfaces.cli.admin import (
    backup,
    desktop,
    devices,
    doctor,
    sandbox,
    serve,
    store,
    worker,
)
from byline.interfaces.cli.agent import (
    approvals,
    calendars,
    channels,
    connectors,
    logins,
    mail,
    memory,
    network,
    orders,
    privacy,
    shop,
    skills,
)
from byline.interfaces.cli.clients import acp, connect, proxy, tokens
from byline.interfaces.cli.conversations import commands, diff, inbox, schedules, sessions, undo
from byline.interfaces.cli.evals import (
    compare,
    consent,
    experiment,
    export,
    feedback,
    rollout,
    trainer,
)
from byline.interfaces.cli.models import (
    explain,
    keys,
    kill,
    lanes,
    models,
    probe,
    register,
    revive,
    speech,
    tokenizers,
    use,
    wake,
)
from byline.interfaces.cli.records import audit, capture, receipts, seen, usage, verify
from byline.interfaces.cli.talk.command import talk
from byline.interfaces.cli.terminal.output import complain

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter

# Every command, under its title in `byline --help`. The line beside it is its help's first.
SECTIONS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "Everyday": {
        "run": commands.run,
        "chat": commands.chat,
        "diff": diff.diff,
        "undo": undo.undo,
        "sessions": sessions.app,
        "talk": talk,
        "serve": serve.serve,
        "inbox": inbox.app,
        "devices": devices.app,
        "schedules": schedules.app,
        "channels": channels.app,
        "speak": speech.speak,
        "transcribe": speech.transcribe,
        "wake": wake.wake,
    },
    "Models and routes": {
        "models": models.models,
        "lanes": lanes.lanes,
        "use": use.use,
        "keys": keys.app,
        "explain": explain.explain,
        "probe": probe.probe,
        "kill": kill.kill,
        "revive": revive.revive,
    },
    "What the agent may use": {
        "privacy": privacy.app,
        "approvals": approvals.app,
        "network": network.network,
        "logins": logins.app,
        "mail": mail.app,
        "memory": memory.memory,
        "skills": skills.skills,
        "connectors": connectors.app,
        "calendars": calendars.app,
        "desktop": desktop.app,
        "shop": shop.app,
        "orders": orders.app,
    },
    "Records of model calls": {
        "usage": usage.usage,
        "receipts": receipts.receipts,
        "seen": seen.seen,
        "audit": audit.audit,
        "capture": capture.capture,
        "verify": verify.verify,
    },
    "Other agents and SDKs": {
        "acp": acp.acp,
        "connect": connect.connect,
        "proxy": proxy.proxy,
        "tokens": tokens.app,
    },
    "Comparing and training models": {
        "feedback": feedback.feedback,
        "compare": compare.compare,
        "experiment": experiment.app,
        "consent": consent.consent,
        "export": export.export,
        "rollout": rollout.rollout,
        "trainer": trainer.app,
        "register": register.register,
    },
    "Maintenance": {
        "doctor": doctor.doctor,
        "backup": backup.backup,
        "restore": backup.restore,
        "store": store.app,
        "tokenizers": tokenizers.tokenizers,
        "sandbox": sandbox.app,
        "worker": worker.worker,
    },
}


class _CommandsInSections(TyperGroup):
    def format_commands(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        width = max(len(name) for name in self.commands)
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(it.ljust(width), self.commands[it].get_short_help_str(80)) for it in names]
                )


app = typer.Typer(
    cls=_CommandsInSections,
    epilog="`byline COMMAND --help` says more about one command.",
    no_args_is_help=True,
    rich_markup_mode=None,  # Rich's help puts <bool> beside each flag, and drops [a_table].
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for section in SECTIONS.values():
    for name, command in section.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        elif name == "feedback":  # A score such as -1 must not be taken for an option.
            app.command(name, context_settings={"ignore_unknown_options": True})(command)
        else:
            app.command(name)(command)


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
