"""The `byline` command, and the one place where errors become messages and exit statuses."""

import io
import os
import sys

from byline.core.errors import BylineError, describe
from byline.interfaces.cli.terminal.output import complain


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        _dispatch(sys.argv[1:])
    except BylineError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # Whoever read the output has had enough.
            complain(describe(error))
        # If it is standard output that is full, flushing it at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _dispatch(arguments: list[str]) -> None:
    match arguments:
        case ["run", task] if not task.startswith("-"):
            # There is nothing to parse, and Typer, with pydantic, is slow to load.
            from byline.interfaces.cli.conversations.client import Options
            from byline.interfaces.cli.conversations.run import run_task

            sys.exit(run_task(task, [], Options(), as_json=False))
        case _:
            from byline.interfaces.cli.app import parse_and_run

            parse_and_run(arguments)
