"""Pastes, `@file` and completion."""

import os
import pty
import select
import tty

import pytest
from prompt_toolkit.keys import Keys

from byline.interfaces.cli.conversations.completion import Completer
from byline.interfaces.cli.conversations.mentions import mentioned_files
from byline.interfaces.cli.conversations.slash_commands import COMMANDS, split_command
from byline.interfaces.cli.terminal.entered import Entered, Pastes
from byline.interfaces.cli.terminal.paste_input import PasteAwareInput
from tests.support import PATIENCE, ROOT


@pytest.fixture
def keys_of():
    """The keys that come of some reads with no pause between them."""
    keyboard, terminal = pty.openpty()
    tty.setraw(terminal)
    with open(terminal, encoding="utf-8") as stdin:
        reader = PasteAwareInput(stdin)

        def read(*pieces):
            keys = []
            for piece in pieces:
                os.write(keyboard, piece.encode())
                assert select.select([stdin], [], [], PATIENCE)[0]
                keys += reader.read_keys()
            return keys + reader.flush_keys()

        yield read
    os.close(keyboard)


@pytest.mark.parametrize(
    "pieces", [["y\ry\r"], ["/undo\r", "more"], ["a\r\n", "b\r\n"], ["a\tb"], ["y\n\n"], ["\ry"]]
)
def test_lines_that_come_together_are_one_paste(keys_of, pieces):
    (paste,) = keys_of(*pieces)
    assert paste.key == Keys.BracketedPaste
    assert paste.data.split() == "".join(pieces).split()


@pytest.mark.parametrize("typed", ["\r", "hi\r", "hi\n", "hi\r\n", "a\x1b\rb\r", "/mo\t\r"])
def test_one_line_that_a_slow_link_delivers_at_once_is_still_typing(keys_of, typed):
    keys = [press.key for press in keys_of(typed)]
    assert keys[-1] == Keys.ControlM and Keys.BracketedPaste not in keys


def test_a_paste_is_a_commands_argument_only_after_a_typed_command():
    pasted, dragged = Pastes(), Pastes()
    assert split_command(pasted.entered("/" + pasted.add("exit", "/"))) is None
    draft = "/private " + dragged.add("one\rtwo", "/private ")
    assert split_command(dragged.entered(draft)) == ("/private", "one\ntwo")


@pytest.mark.parametrize("text", ["/etc/hosts is wrong", "/tmp is full", "/home has no room"])
def test_a_path_is_not_a_command(text):
    assert split_command(Entered(text)) is None


@pytest.fixture
def files(workspace):
    for name in (
        "a.py",
        "my",
        "my notes.txt",
        "src/parser.py",
        "node_modules/x/parser.js",
        "cache",
    ):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()
    return workspace


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Compare @a.py, (@src/parser.py) and @a.py.", ["a.py", "src/parser.py"]),
        ('@"my notes.txt"', ["my notes.txt"]),
        (r"@my\ notes.txt please", ["my notes.txt"]),
        ("Is @my notes.txt right?", ["my notes.txt"]),
        ("Write to ann@a.py about @property and @src", []),
        ("Use `@cache`, or\n```\n@cache\n```", []),
        ("@" + "x" * 5000 + " @\0 @~nobody/a", []),
    ],
)
def test_only_a_file_that_is_named_is_attached(files, text, names):
    assert mentioned_files(text, files) == [files / name for name in names]


def test_a_pasted_mention_attaches_nothing_but_a_dragged_file_does(files):
    pastes = Pastes()
    draft = pastes.add("see @a.py", "") + " and @"
    draft += pastes.add("'my notes.txt'", draft)
    assert mentioned_files(pastes.entered(draft).typed, files) == [files / "my notes.txt"]


@pytest.mark.parametrize(
    ("before", "texts"),
    [
        ("/mode", ["/mode ", "/model "]),
        ("/mode p", ["plan"]),
        ("See @prsr", ["@src/parser.py "]),
        ('@"my n', ['@"my notes.txt" ']),
        ("@./s", ["@./src/", '@"./my notes.txt" ', "@./node_modules/"]),
        ("/attach pars", ["src/parser.py"]),
        ("ann@a", []),
        ("@[^\\", []),
    ],
)
def test_completion(files, before, texts):
    completer = Completer(lambda: str(files))
    completer.arguments = {"/mode": lambda: ["ask", "plan"]}
    assert [it.text for it in completer.suggest(before)] == texts


def test_the_manual_lists_every_command():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if f"`{name}" not in manual] == []
