"""Beginning a turn, stopping it, and taking it up again."""

from collections.abc import Sequence

from byline.agent import approvals, history, subagents, transcript
from byline.agent.details import Stopped
from byline.agent.entries import (
    Entry,
    Note,
    ToolFinished,
    TurnHalted,
    TurnResumed,
    UserMessage,
)
from byline.agent.session import Session
from byline.agent.transcript import PendingCall
from byline.core.conversation import ToolResult
from byline.store import Database
from byline.store.sessions.transcripts import Also

_INTERRUPTED = "This call was interrupted. It may be partly done, so check before repeating it."
_NOT_RUN = "This call was not run, because the turn was stopped."
_ONLY_TRIED = "[This ran read-only, and the turn was stopped before it was allowed to write.]"
STOPPED = "Stopped, as you asked."


async def begin(
    session: Session, message: UserMessage, also: Also | None = None, notes: Sequence[Note] = ()
) -> None:
    """Calls left over from the last turn are answered, not run."""
    await approvals.withdraw(session)
    if left := transcript.pending_calls(session.entries):
        await session.append(*[await session.store.read(unfinished, it) for it in left])
    await session.read_inbox()
    await session.append(*notes, message, also=also)


async def resume(session: Session, also: Also | None = None) -> None:
    """A turn that crashed needs nothing but its next step."""
    entries: list[Entry] = []
    if isinstance(transcript.latest(session.entries), TurnHalted):
        end = history.messages(session.entries)[-1]
        if end.role == "assistant" and not end.calls:
            # Models refuse a history that ends with their own words.
            entries.append(Note("The user asks you to go on."))
        entries.append(TurnResumed())
    await session.append(*entries, also=also)


async def halt(session: Session, reason: str = STOPPED) -> None:
    """Ends the turn, unless it is over already."""
    if not transcript.is_over(session.entries):
        await approvals.withdraw(session)
        await session.append(TurnHalted(reason, by_user=reason == STOPPED))


def unfinished(database: Database, pending: PendingCall) -> ToolFinished:
    if pending.subagent and (report := subagents.report(database, pending)):
        return report
    if pending.tried and not pending.started:
        result = ToolResult(pending.call.id, f"{pending.tried.result.text}\n{_ONLY_TRIED}", True)
        return ToolFinished(result, sources=pending.tried.sources, details=Stopped(had_begun=True))
    had_begun = bool(pending.started or pending.subagent)
    result = ToolResult(pending.call.id, _INTERRUPTED if had_begun else _NOT_RUN, is_error=True)
    return ToolFinished(result, details=Stopped(had_begun))
