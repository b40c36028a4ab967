"""Beginning a turn, and taking one up again."""

from byline.agent import history, subagents, transcript
from byline.agent.entries import Note, Sources, ToolFinished, TurnHalted, TurnResumed, UserMessage
from byline.agent.session import Session
from byline.agent.transcript import PendingCall
from byline.core.conversation import ToolResult
from byline.store import Database
from byline.store.sessions.transcripts import Also

_INTERRUPTED = "This call was interrupted. It may be partly done, so check before repeating it."
_NOT_RUN = "This call was not run, because the turn was stopped."


def ask(session: Session, asked: UserMessage, also: Also | None = None) -> None:
    """Calls left over from the last turn are answered, not run."""
    if left := transcript.pending_calls(session.entries):
        session.append(*(unfinished(pending, session.database) for pending in left))
    session.take_post()
    session.append(asked, also=also)


def resume(session: Session, also: Also | None = None) -> None:
    """A turn that crashed needs nothing but its next step."""
    if not isinstance(transcript.latest(session.entries), TurnHalted):
        return session.append(also=also) if also else None
    end = history.messages(session.entries)[-1]
    if end.role == "assistant" and not end.calls:
        # Models refuse a history that ends with their own words.
        return session.append(Note("The user asks you to go on."), TurnResumed(), also=also)
    return session.append(TurnResumed(), also=also)


def unfinished(pending: PendingCall, database: Database) -> ToolFinished:
    if pending.subagent and (report := subagents.report(database, pending)):
        return report
    text = _INTERRUPTED if pending.started or pending.subagent else _NOT_RUN
    return ToolFinished(ToolResult(pending.call.id, text, is_error=True), sources=Sources())
