"""The list of commands, and their parser."""

import pkgutil
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from byline import __version__

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter

# Every command, under its title in `byline --help`. The line beside it is its help's first.
# Each is named by its place in this package, so that running one imports no other.
SECTIONS: dict[str, dict[str, str]] = {
    "Everyday": {
        "run": "conversations.commands:run",
        "chat": "conversations.commands:chat",
        "diff": "conversations.diff:diff",
        "undo": "conversations.undo:undo",
        "sessions": "conversations.sessions:app",
        "talk": "talk.command:talk",
        "serve": "admin.serve:serve",
        "inbox": "conversations.inbox:app",
        "devices": "admin.devices:app",
        "schedules": "conversations.schedules:app",
        "channels": "agent.channels:app",
        "speak": "models.speech:speak",
        "transcribe": "models.speech:transcribe",
        "wake": "models.wake:wake",
    },
    "Models and routes": {
        "models": "models.models:models",
        "lanes": "models.lanes:lanes",
        "use": "models.use:use",
        "keys": "models.keys:app",
        "explain": "models.explain:explain",
        "probe": "models.probe:probe",
        "kill": "models.kill:kill",
        "revive": "models.revive:revive",
    },
    "What the agent may use": {
        "privacy": "agent.privacy:app",
        "approvals": "agent.approvals:app",
        "network": "agent.network:network",
        "logins": "agent.logins:app",
        "mail": "agent.mail:app",
        "memory": "agent.memory:memory",
        "skills": "agent.skills:skills",
        "connectors": "agent.connectors:app",
        "calendars": "agent.calendars:app",
        "desktop": "admin.desktop:app",
        "shop": "agent.shop:app",
        "orders": "agent.orders:app",
    },
    "Records of model calls": {
        "usage": "records.usage:usage",
        "receipts": "records.receipts:receipts",
        "seen": "records.seen:seen",
        "audit": "records.audit:audit",
        "capture": "records.capture:capture",
        "verify": "records.verify:verify",
    },
    "Other agents and SDKs": {
        "acp": "clients.acp:acp",
        "connect": "clients.connect:connect",
        "proxy": "clients.proxy:proxy",
        "tokens": "clients.tokens:app",
    },
    "Comparing and training models": {
        "feedback": "evals.feedback:feedback",
        "compare": "evals.compare:compare",
        "experiment": "evals.experiment:app",
        "consent": "evals.consent:consent",
        "export": "evals.export:export",
        "rollout": "evals.rollout:rollout",
        "trainer": "evals.trainer:app",
        "register": "models.register:register",
    },
    "Maintenance": {
        "doctor": "admin.doctor:doctor",
        "backup": "admin.backup:backup",
        "restore": "admin.backup:restore",
        "store": "admin.store:app",
        "tokenizers": "models.tokenizers:tokenizers",
        "sandbox": "admin.sandbox:app",
        "worker": "admin.worker:worker",
    },
}
_COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}


class _CommandsInSections(TyperGroup):
    def format_commands(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        width = max(len(name) for name in self.commands)
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(it.ljust(width), self.commands[it].get_short_help_str(80)) for it in names]
                )


def _load(name: str) -> Any:
    """A command's function, or a group's app."""
    return pkgutil.resolve_name(f"{__package__}.{_COMMANDS[name]}")


def build_app(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_CommandsInSections,
        callback=_options,
        epilog="`byline COMMAND --help` says more about one command.",
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich's help puts <bool> beside each flag, and drops [a_table].
        pretty_exceptions_enable=False,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        command = _load(name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        elif name == "feedback":  # A score such as -1 must not be taken for an option.
            app.command(name, context_settings={"ignore_unknown_options": True})(command)
        else:
            app.command(name)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"byline {__version__}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A personal agent whose every answer says which model wrote it, and why."""


def parse_and_run(arguments: list[str]) -> None:
    match arguments:
        case [name, *_] if name in _COMMANDS:
            build_app([name])(prog_name="byline")
        case _:  # Help, and the suggestions for a misspelt command, need them all.
            build_app()(prog_name="byline")
