"""Turns that nobody waits for: what their model is told, and what it says back. No I/O."""

from collections.abc import Sequence

from byline.agent import transcript
from byline.agent.entries import Entry, UserMessage

NOTHING_TO_REPORT = "Nothing to report."


def request_of(entries: Sequence[Entry]) -> UserMessage | None:
    """The message that began the latest turn, even if that was stopped and resumed since."""
    return next((it for it in reversed(entries) if type(it) is UserMessage and not it.steers), None)


def is_in_background(request: UserMessage | None) -> bool:
    """Whether a schedule sent it, or someone who did not stay for the answer."""
    return request is not None and (request.origin == "schedule" or request.detached)


def has_nothing_to_report(entries: Sequence[Entry]) -> bool:
    """Only if that is the whole answer. Any other word in it might matter to the user."""
    request, (answer, halted) = request_of(entries), transcript.answer(entries)
    if halted or not (request and request.quiet):
        return False
    return _letters(answer) == _letters(NOTHING_TO_REPORT)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
