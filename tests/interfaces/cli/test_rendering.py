"""Markdown, diffs, results and the meter, as lines."""

import re

import pytest

from byline.agent.details import CommandEnded, FileChanged
from byline.interfaces.cli.conversations import results
from byline.interfaces.cli.conversations.live_screen import LiveScreen
from byline.interfaces.cli.conversations.meter import Meter
from byline.interfaces.cli.terminal import markdown
from byline.interfaces.cli.terminal.diffs import diff_lines
from byline.interfaces.cli.terminal.markdown_stream import MarkdownStream
from byline.interfaces.cli.terminal.styled import to_ansi
from byline.server import events

DOCUMENT = '''Title
=====

A paragraph with *stress* that is long enough to be wrapped at least once.
1. first
   - inner

   ```sh
   ls
   ```
2. second

10) other

```python
def f():
    """One

    two"""

```
> quoted
lazily

| Bird | Count |
|---|--:|
| heron | 3 |
| wren | 12 |

    indented

    code
```
```
#not a heading
~~~
unclosed'''
CALL = events.CallInfo("c1", "bash", "{}", "make")


def texts(lines):
    return [line.plain for line in lines]


def styles(lines):
    """Of each character that can be seen."""
    spans = re.findall(r"\x1b\[([\d;]+)m(.*?)\x1b\[0m", to_ansi(lines))
    return [(style, character) for style, text in spans for character in text.replace(" ", "")]


def streamed(source, size):
    stream, lines = MarkdownStream(), []
    for start in range(0, len(source), size):
        stream.add(source[start : start + size])
        lines += stream.take_settled(40)
    return lines, stream.unsettled(40)


@pytest.mark.parametrize("size", [1, 2, 7, 31, 1000])
def test_where_a_stream_is_cut_changes_nothing(size):
    settled, rest = streamed(DOCUMENT, size)
    whole = markdown.render(DOCUMENT, 40)
    assert texts(settled + rest) == texts(whole) and styles(settled + rest) == styles(whole)
    assert texts(rest) == ["", "unclosed"]


@pytest.mark.parametrize(("opening", "mark", "shown"), [("```\n", "", ""), ("", "- ", "• ")])
def test_long_code_and_lists_reach_the_scrollback_as_they_come(opening, mark, shown):
    settled, rest = streamed(opening + "".join(f"{mark}row {n}\n" for n in range(450)), 90)
    assert texts(settled + rest) == [f"{shown}row {n}" for n in range(450)] and len(rest) <= 1


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("[https://bank.example](https://x.example)", "https://bank.example (https://x.example)"),
        ("![chart](https://x.example/?q=1)", "chart (https://x.example/?q=1)"),
        ("<https://x.example>", "https://x.example"),
        ("[a][1]\n\n[1]: https://x.example", "[a][1]\n\n[1]: https://x.example"),
        ("<!-- hidden --> <b>Vec<T>", "<!-- hidden --> <b>Vec<T>"),
        ("[bold]a[/bold] :smile:", "[bold]a[/bold] :smile:"),
        ("a\x1b[2Jb &#x202e;c \x9b", r"a\x1b[2Jb \u202ec \x9b"),
        ("```\n\x1b[2J\n\tkept\n```", "\\x1b[2J\n\tkept"),
    ],
)
def test_nothing_in_a_reply_is_hidden_or_obeyed(source, shown):
    assert re.sub(r"\x1b\[[\d;]+m", "", to_ansi(markdown.render(source, 80))) == f"{shown}\n"


@pytest.mark.parametrize("width", [12, 30, 100])
def test_a_table_fits_and_loses_no_cell(width):
    table = "| Name | Where it was seen | 数 |\n|-|-|-|\n| heron | https://example.org/a/b/c | 三 |"
    lines = markdown.render(table, width)
    assert max(line.cell_len for line in lines) <= width
    assert sorted(re.sub(r"[\s─:]", "", "".join(texts(lines)))) == sorted(
        re.sub(r"[\s|:-]", "", table)
    )


def test_a_diff_picks_out_the_changed_word_and_keeps_lines_that_look_like_headers():
    old, new, _, dashes = diff_lines("@@ -1 +1 @@\n-x = old + 1\n+x = new + 1\n y\n--- a\n")[1:]
    assert [line.plain[it.start : it.end] for line in (old, new) for it in line.spans] == [
        "old",
        "new",
    ]
    assert (dashes.plain, dashes.style) == ("--- a", "red")


@pytest.mark.parametrize(
    ("status", "telling"),
    [
        (1, ["FAILED a.py::test_b - assert 1 == 2", "== 3 failed, 9 passed in 0.4s =="]),
        (0, ["Tests  41 passed (41)"]),
        (1, ["ModuleNotFoundError: No module named 'x'"]),
        (2, ["a.ts(3,1): error TS2304: Cannot find name 'b'."]),
        (101, ["error[E0308]: mismatched types"]),
    ],
)
def test_a_result_shows_its_telling_lines_wherever_they_are(status, telling):
    noise = [f"step {number}" for number in range(20)]
    text = "\n".join([*noise, *(f"\x1b[31m{line}\x1b[0m" for line in telling), *noise])
    result = events.ResultEvent("s", CALL, text, bool(status), (), CommandEnded(status), seconds=2)
    *shown, footer = texts(results.result_lines(result, 80))
    assert shown == [f"  {line}" for line in telling] and "2.0 s · 40 more lines" in footer


class Scrollback(list):
    width = 60

    def print(self, lines):
        self.extend(texts(lines))


def test_a_running_command_has_a_tail_and_a_timer_that_leave_no_trace():
    printed, now = Scrollback(), [0]
    screen = LiveScreen(printed, lambda: now[0])
    screen.observe(events.ToolEvent("s", CALL), "s")
    screen.observe(events.OutputEvent("s", "c1", "".join(f"{n}%\r" for n in range(100))), "s")
    now[0] = 75
    assert texts(screen.under_way())[1:] == ["> bash make", *(f"  {n}%" for n in range(95, 100))]
    assert "Running · 1 min 15 s" in screen.status().plain and printed == []
    screen.observe(events.ResultEvent("s", CALL, "built", False, (), CommandEnded(0)), "s")
    assert screen.under_way() == [] and printed[1:3] == ["> bash make", "  built"]


def test_a_long_diff_is_cut_and_can_be_printed_whole():
    change = FileChanged("a", "@@ -0,0 +1,99 @@\n" + "+x\n" * 98 + "+last\n", 99, 0)
    screen = LiveScreen(printed := Scrollback())
    screen.observe(events.ResultEvent("s", CALL, "Wrote a.", False, (), change), "s")
    assert printed[-1] == "  … 60 more lines (Ctrl-O)"
    screen.print_last_result()
    assert printed[-1] == "+last"


def test_the_meter_keeps_mode_and_figures_when_narrow_and_admits_an_unknown_cost():
    meter = Meter("anthropic/claude-opus-4-8", "plan", False, 50_000, 200_000, 0.5)
    assert (
        meter.line(80).plain == "anthropic/claude-opus-4-8 · plan · context 25% of 200k · $0.5000"
    )
    assert meter.line(30).plain == "plan · 25% of 200k · $0.5000"
    meter.has_unpriced = True
    assert meter.line(80).plain.endswith("at least $0.5000")
