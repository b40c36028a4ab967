"""The process that installs the local model's packages. Like `fetch`, it can be stopped."""

import os
import signal

from byline.core.errors import BylineError
from byline.core.system import extras
from byline.core.system.children import when_orphaned
from byline.llm.local.reports import ChildFailed, Reporter


def main() -> None:
    report = Reporter()
    when_orphaned(lambda: os.killpg(os.getpid(), signal.SIGKILL))  # Its own group, with pip.
    try:
        extras.require("local", report)
    except BylineError as error:
        report(ChildFailed(str(error)))


if __name__ == "__main__":
    main()
