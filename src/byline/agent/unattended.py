"""Turns that nobody waits for: what their model is told, and what it says back. No I/O."""

from collections.abc import Sequence
from datetime import timedelta

from byline.agent import transcript
from byline.agent.entries import Entry, UserMessage
from byline.core.config import Settings

NOTHING_TO_REPORT = "Nothing to report."

_REFUSED = (
    "This task was started unattended: nobody is there to answer a question, and whatever needs "
    "approval will be refused. Make reasonable choices, and report them in your answer."
)
_WAITS = (
    "This task was started unattended. Whatever needs approval is sent to the user, and waits up "
    "to {hours:g} hours for their answer. Purchases and the user's own desktop are refused. Nobody "
    "will answer a question in your reply, so make reasonable choices, and report them."
)
_QUIET = (
    "The user wants to hear from this task only when there is something to tell. If you did it "
    f"and found nothing that they need to know, reply with only these words: {NOTHING_TO_REPORT} "
    "If you could not do it, say so instead."
)


def request_of(entries: Sequence[Entry]) -> UserMessage | None:
    """The message that began the latest turn, even if that was stopped and resumed since."""
    return next((it for it in reversed(entries) if type(it) is UserMessage and not it.steers), None)


def is_in_background(request: UserMessage | None) -> bool:
    """Whether a schedule sent it, or someone who did not stay for the answer."""
    return request is not None and (request.origin == "schedule" or request.detached)


def approval_wait(request: UserMessage | None, settings: Settings) -> timedelta | None:
    """How long such a turn's questions wait. Without a channel nobody would hear of them."""
    if is_in_background(request) and settings.channels:
        return timedelta(hours=settings.limits.approval_hours)
    return None


def prompt_paragraphs(request: UserMessage | None, settings: Settings, small: bool) -> list[str]:
    paragraphs = []
    if approval_wait(request, settings):
        paragraphs.append(_WAITS.format(hours=settings.limits.approval_hours))
    elif request and not request.attended and not small:
        paragraphs.append(_REFUSED)
    if request and request.quiet:
        paragraphs.append(_QUIET)
    return paragraphs


def has_nothing_to_report(entries: Sequence[Entry]) -> bool:
    """Only if that is the whole answer. Any other word in it might matter to the user."""
    request, (answer, halted) = request_of(entries), transcript.answer(entries)
    if halted or not (request and request.quiet):
        return False
    return _letters(answer) == _letters(NOTHING_TO_REPORT)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
