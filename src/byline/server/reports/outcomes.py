"""Why a tool call did not succeed, where that was no fault of its own. No I/O."""

from collections.abc import Sequence

from byline.agent.details import CommandEnded, Details, NotAllowed, RefusedHost, Stopped


def why_unfinished(details: Details | None, refused: Sequence[RefusedHost]) -> str | None:
    """In a word or a few. None if it simply failed, or succeeded."""
    match details:
        case Stopped():
            return "Stopped" if details.had_begun else "Not run"
        case CommandEnded() if details.stopped_for:
            return "Stopped at a limit"
    if any(it.needs_listing for it in refused):
        return "Host not allowed"
    if isinstance(details, NotAllowed):
        return "Denied"
    return "Connection denied" if refused else None
