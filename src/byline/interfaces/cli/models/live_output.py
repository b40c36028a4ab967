"""Printing a live check: its cost beforehand, each result as it comes, and the totals."""

import platform
import shutil
import sys
import textwrap

from byline import __version__
from byline.evals.live.report import CheckResult, CostCeiling, LiveReport
from byline.interfaces.cli.terminal.output import say, write
from byline.llm.routing import Choice
from byline.server.reports.calls import money

_LABELS = {"ok": "ok", "warning": "warn", "fault": "FAULT", "skipped": "skip"}
_STYLES = {"ok": None, "warning": "yellow", "fault": "red", "skipped": "dim"}
_INDENT = " " * 6
_WIDEST = 100


def show_ceiling(model: str, most: CostCeiling, choice: Choice) -> None:
    output = f"{most.output_tokens:,} out" if most.output_tokens else "short answers out"
    if most.output_tokens is None:
        cost = "The lane takes no limit on output, so the cost is unknown."
    elif most.cost is None:
        cost = "Its price is unknown."
    elif most.cost:
        cost = f"That costs at most ${most.cost:,.2f}, and usually far less."
    else:
        cost = "That costs nothing."
    if choice.lane.kind == "local":
        cost += " The model is downloaded first, if it is not here yet."
    text = (
        f"This tries {model} with made-up prompts and nothing of yours: at most {most.calls} "
        f"calls, {most.input_tokens:,} tokens in and {output}. {cost}"
    )
    write(_wrapped(text), file=sys.stderr)


def show_heading(model: str, choice: Choice) -> None:
    lane = choice.lane
    address = ", with its own base_url" if lane.base_url else ""
    system = f"{platform.system()}, Python {platform.python_version()}"
    write(f"\n{model} (lane kind {lane.kind}{address})", "bold")
    write(f"byline {__version__} on {system}\n", "dim")


def show_result(result: CheckResult) -> None:
    line = f"{_LABELS[result.status]:<6}{result.check:<11}{result.summary}"
    write(_wrapped(line, rest=" " * 17), _STYLES[result.status])
    if error := result.error:
        status = f"HTTP {error.http_status}" if error.http_status else "Error"
        write(_wrapped(f"{status}: {error.message}", _INDENT))
    if remedy := result.remedy:
        write(_wrapped(remedy.advice, _INDENT))
        lines = ["# in config.toml", *remedy.config] if remedy.config else []
        for line in filter(None, (remedy.command, *lines)):
            write(f"{_INDENT}    {line}", "bold")


def show_ending(report: LiveReport) -> None:
    statuses = [it.status for it in report.checks]
    found = [_counted(statuses.count(it), it) for it in ("fault", "warning") if it in statuses]
    verdict = " and ".join(found) or "No faults"
    usage, cost = report.usage, "cost unknown" if report.cost is None else money(report.cost)
    calls = _counted(len(report.receipts), "call")
    write(f"\n{verdict}. {calls} · {usage.prompt:,} tokens in, {usage.output:,} out · {cost}")
    if any(it.remedy and it.remedy.config for it in report.checks):
        say("`byline doctor` says where config.toml is. Add to a table that it has already.")
    if found:
        say("You can share this report: keys, ids, hosts and paths are left out.")
        say("`byline receipts` has each call's whole error.")


def _counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'' if number == 1 else 's'}"


def _wrapped(text: str, indent: str = "", rest: str = "") -> str:
    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    return textwrap.fill(
        text,
        max(width, 40),
        initial_indent=indent,
        subsequent_indent=rest or indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
