"""The options of `byline talk`. Its body, slow to import, is apart."""

import asyncio
from typing import Annotated

import typer

from byline.core.errors import UsageError
from byline.core.system import extras
from byline.interfaces.cli.conversations.commands import (
    Continue,
    ModeOption,
    NoDaemon,
    Sandbox,
    Session,
)
from byline.interfaces.cli.options import Model, Private, Workspace
from byline.interfaces.cli.terminal.output import can_redraw


def talk(
    push_to_talk: Annotated[
        bool, typer.Option("--push-to-talk", help="Listen only when you press Space.")
    ] = False,
    wake: Annotated[bool, typer.Option("--wake", help="Wait for the wake phrase.")] = False,
    model: Model = None,
    mode: ModeOption = None,
    workspace: Workspace = None,
    sandbox: Sandbox = "auto",
    continue_last: Continue = False,
    session: Session = None,
    private: Private = False,
    no_daemon: NoDaemon = False,
) -> None:
    """Speak to the agent, and hear its answers.

    You can type too, as in `byline chat`. Ctrl-T turns the microphone off and on.
    """
    if push_to_talk and wake:
        raise UsageError("Choose --push-to-talk or --wake. Space works with either.")
    if not can_redraw():
        raise UsageError("`byline talk` needs a terminal, to show when the microphone is on.")
    extras.require("voice")
    from byline.interfaces.cli.conversations.client import Options
    from byline.interfaces.cli.talk.conversation import converse

    options = Options(
        model, workspace, sandbox, continue_last, session, private, not no_daemon, mode=mode
    )
    asyncio.run(
        converse(options, "push_to_talk" if push_to_talk else "wake" if wake else "hands_free")
    )
