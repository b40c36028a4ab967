"""The commands of `byline chat`, and telling one from a message."""

import os
import re
from typing import NamedTuple

from byline.core.errors import did_you_mean
from byline.core.mode import Mode
from byline.interfaces.cli.terminal.entered import Entered


class SlashCommand(NamedTuple):
    """One line of /help."""

    argument: str
    purpose: str
    during_turn: bool = False


COMMANDS = {
    "/model": SlashCommand("[NAME]", "show the model, or change it", during_turn=True),
    "/mode": SlashCommand("[MODE]", "show the mode, or set plan, ask or auto", during_turn=True),
    "/status": SlashCommand("", "show the session's model, context and cost", during_turn=True),
    "/diff": SlashCommand("[N|all|FILE]", "show the last changes to files, or a turn's, or all"),
    "/revert": SlashCommand("FILE", "take back the agent's last change to a file"),
    "/undo": SlashCommand("", "take back the changes to files from this session's last turn"),
    "/redo": SlashCommand("", "bring back what was undone"),
    "/attach": SlashCommand("PATH", "send a file with your next message"),
    "/seen": SlashCommand("[PATH]", "list the files that models were shown, or who saw one"),
    "/private": SlashCommand("", "make this session private, for good"),
    "/plan": SlashCommand("", "show the agent's plan", during_turn=True),
    "/compact": SlashCommand("", "summarise the conversation, to make room"),
    "/good": SlashCommand("", "give the last answer a thumb up"),
    "/bad": SlashCommand("", "give it a thumb down"),
    "/continue": SlashCommand("", "go on with a turn that was stopped"),
    "/resume": SlashCommand("[ID]", "go back to an earlier session"),
    "/new": SlashCommand("[TEXT]", "start a new session"),
    "/help": SlashCommand("", "show this list", during_turn=True),
    "/exit": SlashCommand("", "leave, as Ctrl-D does"),
}

# In the order in which Shift-Tab goes through them.
MODES: dict[Mode, str] = {
    "auto": "the agent changes files without asking",
    "plan": "the workspace is read-only",
    "ask": "you approve each change first",
}


def split_command(entered: Entered) -> tuple[str, str] | None:
    """Its name and its argument, unless it is a message."""
    found = re.fullmatch(r"(/[A-Za-z]+)(?:\s+(.*))?", entered.text, re.DOTALL)
    if entered.is_paste or not found:  # "/etc/hosts is..." is a message.
        return None
    name, argument = found[1].lower(), found[2] or ""
    # So is "/home is full", though "/modle gpt" is a typo.
    is_typo = did_you_mean(name, COMMANDS) and not os.path.exists(found[1])
    return (name, argument) if name in COMMANDS or is_typo or not argument else None


def mode_after(mode: Mode) -> Mode:
    order = list(MODES)
    return order[(order.index(mode) + 1) % len(order)]
