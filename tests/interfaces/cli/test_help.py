"""The help of every command, at 80 columns."""

import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from byline.interfaces.cli.app import build_app

app = build_app()
ROOT = get_command(app)


def commands_below(command, path=()):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands_below(child, (*path, name))


COMMANDS = {" ".join(path): command for path, command in commands_below(ROOT)}


def help_of(name):
    # Not through `app`, which would build every command afresh for each call.
    command = COMMANDS[name]
    return command.get_help(command.context_class(command, info_name=name, terminal_width=78))


def test_every_command_is_listed_once_in_a_titled_group_with_one_whole_line():
    shown = CliRunner().invoke(app, ["--help"], terminal_width=78).stdout
    groups = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", shown, re.MULTILINE))
    del groups["Options"]
    rows = [line.split(maxsplit=1) for lines in groups.values() for line in lines.splitlines()]

    assert len(groups) > 1 and next(iter(groups)) == "Everyday"
    assert [row[0] for row in rows[:5]] == ["run", "chat", "diff", "undo", "sessions"]
    assert sorted(row[0] for row in rows) == sorted(ROOT.commands)  # So no line is wrapped.
    assert [name for name, line in rows if line.endswith("...")] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_no_type_beside_a_flag_and_explains_every_parameter(name):
    shown = help_of(name)
    assert "--help" in shown and "<bool>" not in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert [it.name for it in COMMANDS[name].params if not it.help] == []


@pytest.mark.parametrize("arguments", [["run", "--help"], ["store", "backup", "-h"]])
def test_the_help_that_is_printed_has_bare_flags(arguments):
    shown = CliRunner().invoke(app, arguments).stdout
    assert re.search(r"-h, --help +Show this message", shown)
