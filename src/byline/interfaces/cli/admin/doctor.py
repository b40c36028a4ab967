"""`byline doctor`."""

import typer

from byline.core.config import Home
from byline.core.errors import BylineError, describe
from byline.interfaces.cli.terminal.output import write


def doctor() -> None:
    """Check this machine and your settings.

    No model is called. Exits with 1 on a fault.
    """
    from byline.interfaces.cli.admin.checks import CHECKS

    home, healthy = Home.locate(), True
    for name, check in CHECKS.items():
        try:
            passed, text = True, check(home)
        except (BylineError, OSError) as error:
            passed, text = False, describe(error)
        healthy &= passed
        write(f"{'ok' if passed else 'FAULT':<6}{name:<10}{text}", None if passed else "red")
    raise typer.Exit(0 if healthy else 1)
