"""Telling a lack of descriptors, processes or memory from a sandbox that does not work.

The first passes. Taken for the second, it would have the user asked to run commands unconfined.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from byline.core.errors import SHORTAGES, OutOfResources


def raise_if_shortage(complaint: str) -> None:
    """`complaint` is what a program that failed to start had printed."""
    # The wording for the whole machine's limit on files contains that for one process's.
    for number in sorted(SHORTAGES, key=lambda number: number != errno.ENFILE):
        if os.strerror(number) in complaint:
            raise OutOfResources(SHORTAGES[number])


@contextmanager
def naming_shortages() -> Iterator[None]:
    """Turns an error that a shortage caused into `OutOfResources`."""
    try:
        yield
    except OSError as error:
        if error.errno in SHORTAGES:
            raise OutOfResources(SHORTAGES[error.errno]) from None
        raise
    except RuntimeError as error:
        if "can't start new thread" in str(error):  # A thread counts as a process.
            raise OutOfResources(SHORTAGES[errno.EAGAIN]) from None
        raise
