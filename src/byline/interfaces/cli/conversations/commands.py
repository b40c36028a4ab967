"""The options of `byline run` and `byline chat`. Their bodies, slow to import, are apart."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import typer

from byline.interfaces.cli.options import Model, Private, Workspace

Attach = Annotated[
    list[Path] | None,
    typer.Option("--attach", "-a", metavar="FILE", help="Send an image, a document or audio."),
]
NoDaemon = Annotated[
    bool, typer.Option("--no-daemon", help="Run in this process, not in `byline serve`.")
]
Sandbox = Annotated[
    Literal["auto", "bubblewrap", "vm", "seatbelt", "none"],
    typer.Option(case_sensitive=False, help="How the agent's commands are confined."),
]
ModeOption = Annotated[
    Literal["plan", "ask", "auto"] | None,
    typer.Option(case_sensitive=False, help="Only read, ask before each change, or just work."),
]
Continue = Annotated[
    bool, typer.Option("--continue", "-c", help="Go on with the workspace's latest session.")
]
Session = Annotated[str | None, typer.Option(metavar="ID", help="Go on with this session.")]


def run(
    task: Annotated[
        str | None, typer.Argument(metavar="TASK", help="What to do, or - for standard input.")
    ] = None,
    model: Model = None,
    mode: ModeOption = None,
    workspace: Workspace = None,
    sandbox: Sandbox = "auto",
    continue_last: Continue = False,
    session: Session = None,
    private: Private = False,
    attach: Attach = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Leave it to `byline serve`; print the session's id.")
    ] = False,
    no_daemon: NoDaemon = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object at the end.")
    ] = False,
) -> None:
    """Give the agent one task, and print its answer.

    With --continue or --session and no task, finish the turn that was stopped.
    """
    from byline.interfaces.cli.conversations.client import Options
    from byline.interfaces.cli.conversations.run import run_task

    options = Options(
        model, workspace, sandbox, continue_last, session, private, not no_daemon, detach, mode
    )
    raise typer.Exit(run_task(task, attach or [], options, as_json))


def chat(
    model: Model = None,
    mode: ModeOption = None,
    workspace: Workspace = None,
    sandbox: Sandbox = "auto",
    continue_last: Continue = False,
    session: Session = None,
    private: Private = False,
    attach: Attach = None,
    no_daemon: NoDaemon = False,
) -> None:
    """Talk to the agent.

    A line that you type while it works steers it. /help lists the commands.
    """
    from byline.interfaces.cli.conversations.chat import chat_loop
    from byline.interfaces.cli.conversations.client import Options

    options = Options(
        model, workspace, sandbox, continue_last, session, private, not no_daemon, mode=mode
    )
    raise typer.Exit(asyncio.run(chat_loop(options, attach or [])))
