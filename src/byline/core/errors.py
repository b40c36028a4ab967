"""Errors whose message is written for the user and shown without a traceback."""

import difflib
import errno
from collections.abc import Iterable

# What to say when a system call fails for want of something that will be free again later.
SHORTAGES = {
    errno.EMFILE: (
        "Byline has run out of file descriptors. Try again when less is running, or raise the "
        "limit (`ulimit -n`)."
    ),
    errno.ENFILE: "This machine has run out of file descriptors. Try again when less is running.",
    errno.EAGAIN: (
        "Byline has run out of processes. Try again when less is running, or raise the limit "
        "(`ulimit -u`, or the container's or service's own)."
    ),
    errno.ENOMEM: "This machine has run out of memory. Try again when less is running.",
}


class BylineError(Exception):
    """An error whose message is written for the user."""

    exit_status = 1


class UsageError(BylineError):
    """The command, a name or a setting is wrong, so trying again unchanged cannot help."""

    exit_status = 2


class NotFound(UsageError):
    """The thing that was named does not exist."""


class Forbidden(UsageError):
    """The caller may not do that."""


class Conflict(BylineError):
    """The action cannot be done just now, as while a turn is under way."""


class OutOfResources(BylineError):
    """Descriptors, processes or memory have run out, which says nothing of what works here."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choices nearest to `word`, with a leading space; or nothing."""
    word = word.lower()

    def likeness(choice: str) -> float:
        # "opus-4-8" should find "anthropic/claude-opus-4-8", so try without the lane too.
        forms = (choice.lower(), choice.lower().partition("/")[2])
        ratio = max(difflib.SequenceMatcher(None, word, form).ratio() for form in forms)
        return max(ratio, 0.75) if len(word) > 3 and word in forms[0] else ratio

    scored = sorted(((likeness(c), c) for c in dict.fromkeys(choices)), key=lambda s: -s[0])
    near = [choice for score, choice in scored[:3] if score >= max(0.6, scored[0][0] - 0.05)]
    return f" Did you mean {' or '.join(near)}?" if near else ""


def lacks_extra(what: str, extra: str) -> str:
    return f"{what} needs an extra. In Byline's checkout, run: uv tool install '.[{extra}]'"


def describe(error: BylineError | OSError) -> str:
    """An error in plain words, without Python's "[Errno 28]"."""
    if isinstance(error, BylineError):
        return str(error)
    if error.errno in (errno.EMFILE, errno.ENFILE):  # The file that met the limit is not at fault.
        return SHORTAGES[error.errno]
    reason = error.strerror or str(error) or type(error).__name__
    return f"{error.filename}: {reason}" if error.filename else reason
