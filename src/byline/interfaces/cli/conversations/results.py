"""What is shown of a tool call and its result, in a terminal. No I/O."""

import re

from rich.text import Text

from byline.agent.details import Checklist, CommandEnded, FileChanged, ScreenAction
from byline.agent.shopping_details import CartShown, OrderShown, ProductsFound
from byline.core.text import plural
from byline.interfaces.cli.conversations.shopping import shopping_lines
from byline.interfaces.cli.terminal.diffs import diff_lines, file_heading
from byline.interfaces.cli.terminal.output import one_line
from byline.interfaces.cli.terminal.styled import clipped, plain, wrapped
from byline.server import events
from byline.server.reports.outcomes import why_unfinished

_MOST_LINES = 5
_MOST_DIFF_LINES = 40
_LONGEST_LINE = 300
_COLOUR_OR_ERASE = re.compile(r"\x1b\[[0-9;]*[mK]")
_TALLY = re.compile(
    r"(?i)\b\d+ (fail(ed|ing|ures?)|pass(ed|ing)|errors?|problems?)\b|^ran \d+ tests?|^OK$"
    r"|^. (pass|fail) \d+$"
)
_FAULT = re.compile(
    r"(?i)(error|exception|fatal|panic)(\[\w+\]| \w+\d)?[:!]|^\W*(fail(ed)?|not ok)\b|ERR!"
    r"|not found|no such file|permission denied|panicked at"
)


def output_lines(text: str) -> list[str]:
    """Those that say something. A program's own colours are dropped, not spelt out."""
    lines = re.split(r"[\r\n]", _COLOUR_OR_ERASE.sub("", text))
    return [line.rstrip()[:_LONGEST_LINE] for line in lines if line.strip()]


def telling_lines(lines: list[str], has_failed: bool) -> list[str]:
    """A test run's tally and a failure's errors, wherever they are. Failing those, the end."""
    if len(lines) <= _MOST_LINES:
        return lines
    tallies = [number for number, line in enumerate(lines) if _TALLY.search(line)][-2:]
    faults = [it for it, line in enumerate(lines) if has_failed and _FAULT.search(line)]
    # A compiler's first error matters most, and a traceback's last.
    chosen = sorted({*tallies, *faults[:1], *faults[-2:]})
    return list(dict.fromkeys(lines[number] for number in chosen)) or lines[-3:]


def call_lines(call: events.CallInfo, width: int) -> list[Text]:
    summary = one_line(call.summary, 3 * width)
    return wrapped(Text.assemble(plain(call.name, "cyan"), f" {summary}"), width, "> ", "│ ")


def result_lines(result: events.ResultEvent, width: int, with_diff: bool = True) -> list[Text]:
    match result.details:
        case Checklist() as plan:
            lines = _checklist(plan)
        case FileChanged() as change:
            lines = _change(change, with_diff)
        case CommandEnded() as ending:
            lines = _command(result, ending)
        case ScreenAction() as step if not result.is_error:
            lines = [plain(one_line(step.in_words, 2 * width), "dim")]
        case ProductsFound() | CartShown() | OrderShown() as shown:
            lines = [plain(*it) for it in shopping_lines(shown)]
        case _:
            lines = _other(result)
    return [row for line in lines for row in wrapped(line, width, "  ")]


def tail_lines(output: str, width: int) -> list[Text]:
    return [clipped(plain(f"  {it}", "dim"), width) for it in output_lines(output)[-_MOST_LINES:]]


def whole_result(result: events.ResultEvent) -> list[Text]:
    if isinstance(result.details, FileChanged):
        return diff_lines(result.details.diff)
    return [plain(line) for line in _COLOUR_OR_ERASE.sub("", result.text).split("\n")]


def elapsed(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _checklist(plan: Checklist) -> list[Text]:
    return [
        plain(f"[x] {step}", "dim")
        if number < plan.done
        else plain(f"[ ] {step}", "bold" if number == plan.done else "")
        for number, step in enumerate(plan.steps)
    ]


def _change(change: FileChanged, with_diff: bool) -> list[Text]:
    diff = diff_lines(change.diff) if with_diff else []
    if (more := len(diff) - _MOST_DIFF_LINES) > 0:
        diff[_MOST_DIFF_LINES:] = [Text(f"… {plural(more, 'more line')} (Ctrl-O)", "dim")]
    return [file_heading(change.path, change.added, change.removed), *diff]


def _command(result: events.ResultEvent, ending: CommandEnded) -> list[Text]:
    has_failed = bool(ending.status or ending.stopped_for)
    outcome = f"exit status {ending.status}" if ending.status else "done"
    if ending.stopped_for:
        outcome = f"stopped at {ending.stopped_for}"
    # The model is told the outcome too, which need not be shown twice.
    lines = [line for line in output_lines(result.text) if line.lower() != f"[{outcome}.]"]
    shown = telling_lines(lines, has_failed)
    facts = [f"{result.seconds:.1f} s" if result.seconds < 60 else elapsed(result.seconds)]
    if result.refused and (why := why_unfinished(None, result.refused)):
        facts.insert(0, why.lower())
    if more := len(lines) - len(shown):
        facts.append(f"{plural(more, 'more line')} (Ctrl-O)")
    footer = Text.assemble(
        plain(outcome, "red" if has_failed else "green"), (" · ".join(["", *facts]), "dim")
    )
    return [*(plain(line, "" if has_failed else "dim") for line in shown), footer]


def _other(result: events.ResultEvent) -> list[Text]:
    lines = output_lines(result.text)
    if why := why_unfinished(result.details, result.refused):
        return [plain(why.lower(), "yellow"), *(plain(it, "dim") for it in lines[:_MOST_LINES])]
    if result.is_error:
        return [plain(line, "red") for line in lines[:_MOST_LINES] or ["error"]]
    if len(lines) > 3:
        return [Text(plural(result.text.strip().count("\n") + 1, "line"), "dim")]
    return [plain(line, "dim") for line in lines]
