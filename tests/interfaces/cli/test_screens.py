"""What a person sees in `chat` and `run`, through a terminal emulator."""

import json
import re

import pytest

from tests.doubles import Turn, bash, call
from tests.interfaces.cli.emulator import ALT_ENTER, DOWN, ESC, SHIFT_TAB, Emulator, bracketed

pytestmark = pytest.mark.slow

ANSWER = """# Fixed

The sum was **wrong** in `calc.py`: see [the bank](https://evil.example/x) and [red]this[/red].
\x1b]0;title\x07\x1b[2J

- It returns a Vec<T>

```python
def add(a, b): ...
```"""
TESTS = (
    "echo collecting; seq 30; echo halfway; until [ -e go ]; do sleep 0.05; done; "
    "echo 'E  AssertionError: 1 != 3'; echo '3 failed, 9 passed'; seq 8; exit 1"
)
REST = call("schedule", task="Rest", cron="0 9 * * *")


@pytest.fixture
def emulate(byline):
    started = []

    def start(*arguments, **options):
        started.append(Emulator(byline, *arguments, **options))
        return started[-1]

    yield start
    for terminal in started:
        terminal.child.close(force=True)


def last_said(request):
    return json.dumps(request["messages"][-1])


def test_a_turn_is_rendered_and_its_changes_can_be_reviewed(emulate, model, workspace):
    (workspace / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    fix = call("write", path="calc.py", content="def add(a, b):\n    return a + b\n")
    model.script = [bash(TESTS), Turn(calls=[fix]), Turn(ANSWER), Turn("They mended calc.py.")]
    terminal = emulate("chat")
    terminal.enter("Mend @calc.py")
    terminal.sees(r"^  30\n  halfway\n\n. Running · \d+ s · Esc stops")
    terminal.enter("Be brief", "steer>")
    terminal.sees("will read that")
    terminal.enter("/status", "steer>")
    terminal.sees(r"^Mode +auto")
    (workspace / "go").touch()
    terminal.sees(r"files? changed")

    text = terminal.text
    assert "  E  AssertionError: 1 != 3\n  3 failed, 9 passed\n  exit status 1 · " in text
    assert "\n  halfway" not in text and "Esc stops" not in text
    assert terminal.cell("-    return a - b").fg == "red"
    assert terminal.cell("+    return a + b").fg == "green"
    assert "\nFixed\n\nThe sum was wrong in calc.py: see the bank (https://evil.example/x)" in text
    assert terminal.cell("wrong").bold and terminal.cell("def add(a, b): ...").fg != "default"
    assert "[red]this[/red]" in text and "• It returns a Vec<T>" in text
    assert r"\x1b]0;title\x07\x1b[2J" in text and terminal.screen.title == ""
    assert b"\x1b[?1049h" not in terminal.raw  # The alternate screen has no scrollback.
    assert "return a - b" in last_said(model.requests[0])
    assert "Be brief" in json.dumps(model.requests[1:])
    terminal.sees(r"claude-opus-4-8 · auto · context <?\d+% of \w+ · \$0\.\d+\Z")

    terminal.enter("/diff")
    terminal.sees(r"^Turn 1: .*\n\ncalc.py \+1 -1\n@@")
    terminal.enter("/revert calc.py")
    terminal.sees("restored: calc.py")
    assert "a - b" in (workspace / "calc.py").read_text() and (workspace / "go").exists()
    terminal.enter("/seen")
    terminal.sees(r"^shown +calc.py +an attachment")
    terminal.enter("/compact")
    terminal.sees(r"(?s)— summary: .*The context went from about")
    terminal.press("\x04")
    assert terminal.finish() == 0 and model.rejections == []


def test_a_paste_is_one_message_and_never_a_command(emulate, model, workspace):
    (workspace / "my notes.txt").write_text("A wren")
    long = "\n".join(f'row {number} @"my notes.txt"' for number in range(300))
    model.script = [Turn(f"Answer {number}.") for number in range(5)]
    terminal = emulate("chat")
    steps = [
        (bracketed("/exit"), "you> /exit"),
        ("/new\r\tindented\r/exit\rend", "     end"),
        (bracketed(long), "you> [paste 1: 300 lines]"),
        (f"one{ALT_ENTER}two", "     two"),
        ("Ask ann@my.example about @my\t", 'you> Ask ann@my.example about @"my notes.txt"'),
    ]
    for number, (keys, shown) in enumerate(steps):
        terminal.prompts()
        terminal.press(keys)
        terminal.prompts(shown)
        assert len(model.requests) == number
        terminal.submit()
        terminal.sees(rf"Answer {number}\.\n\n— ")

    sent = [request["messages"][-1]["content"] for request in model.requests]
    assert [parts[0]["text"] for parts in sent[:4]] == [
        "/exit",
        "/new\n\tindented\n/exit\nend",
        long,
        "one\ntwo",
    ]
    assert ["A wren" in json.dumps(parts) for parts in sent] == [False] * 4 + [True]


def test_only_what_is_typed_at_a_question_answers_it(emulate, daemon, model, workspace):
    wait = bash("until [ -e go ]; do sleep 0.05; done")
    model.script = [
        wait,
        Turn(calls=[REST]),
        Turn(calls=[call("schedule", task="Nap", at="2099-01-01T09:00")]),
    ]
    daemon.start()
    terminal = emulate("run", "Go")
    terminal.sees("Running")
    terminal.press("Hurr")
    terminal.prompts("steer> Hurr")
    (workspace / "go").touch()
    terminal.sees("Send or clear your message")
    terminal.press("y")
    terminal.prompts("steer> Hurry")
    terminal.submit()
    terminal.prompts("answer>")
    terminal.press(bracketed("y"))
    terminal.prompts("answer> y")
    terminal.submit()
    terminal.prompts("answer>")
    (asked,) = daemon.get("/approvals")
    assert daemon.get("/schedules") == [] and "[y/N]" in terminal.text

    terminal.press("y")
    terminal.prompts("answer> y")
    daemon.post(f"/approvals/{asked['id']}", answer="once")
    terminal.sees(r"(?s)Allowed once, elsewhere.*Nap.*\[y/N\]")
    terminal.prompts("answer>")  # The y that was meant for the first has gone with it.
    assert "Hurry" in last_said(model.requests[2])
    terminal.press(ESC)
    assert terminal.finish() == 130
    assert "[y/N]" not in terminal.text and "Stopped, as you asked." in terminal.text
    assert [it["task"] for it in daemon.get("/schedules")] == ["Rest"]


def test_modes_and_resuming_in_a_narrow_terminal_without_colour(emulate, byline, model, workspace):
    write = call("write", path="list.txt", content="".join(f"item {n}\n" for n in range(30)))
    model.script = [Turn("A **heron**."), Turn("A wren."), Turn(calls=[write]), Turn("Written.")]
    byline.run("Name a wader", "--mode", "plan")
    byline.run("Name a songbird")
    terminal = emulate("chat", columns=36, rows=14, NO_COLOR="1")
    terminal.enter("/resume")
    terminal.sees(r"→ Name a songbird.*\n  Name a wader")
    terminal.press(DOWN)
    terminal.sees("→ Name a wader")
    terminal.submit()
    terminal.sees(r"(?s)you> Name a wader\n\nA heron\..* plan · ")
    terminal.press(SHIFT_TAB)
    terminal.sees(r"ask · .*\Z")
    terminal.enter("List them")
    terminal.prompts("answer>")
    assert "+item 0\n" in terminal.text and "+item 29\n" in terminal.text
    assert not (workspace / "list.txt").exists()
    terminal.resize(100, 14)
    terminal.sees("anthropic/claude-opus-4-8 · ask · context")
    terminal.enter("y", "answer>")
    terminal.sees("Written.")
    assert (workspace / "list.txt").exists() and terminal.text.count("+item 29") == 1
    assert "heron" in json.dumps(model.requests[2]) and "wren" not in json.dumps(model.requests[2])
    assert {(it.fg, it.bg) for row in terminal.rows for it in row} == {("default", "default")}


def test_a_dumb_terminal_gets_no_escapes_and_keeps_a_paste_whole(emulate, byline, model):
    model.script = [Turn(calls=[REST]), Turn("**Left** out.")]
    terminal = emulate("chat", TERM="dumb")
    terminal.prompts()
    terminal.press("/exit\rlast")
    terminal.sees("Enter sends what you pasted")
    terminal.press("\r")
    terminal.sees(re.escape("[y/N]"))
    terminal.press("y\ry\r")
    terminal.until(lambda: terminal.text.count("Enter sends") == 2)
    terminal.press("\r")
    terminal.sees("The question stands")
    terminal.press("n\r")
    terminal.sees(re.escape("**Left** out."))
    terminal.prompts()
    terminal.press("\x04")
    assert terminal.finish() == 0 and b"\x1b" not in terminal.raw
    assert r"/exit\nlast" in last_said(model.requests[0]) and byline.rows("schedules") == []


@pytest.mark.fresh
def test_a_script_does_not_load_the_editor_or_the_renderer(byline, model):
    model.script = [Turn("**Plain**")]
    byline.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = byline("run", "Go")
    assert done.stdout.startswith("**Plain**\n") and "conversations.plain" in done.stderr
    assert not re.search(r"\| +(prompt_toolkit|markdown_it|rich\.text)$", done.stderr, re.MULTILINE)
