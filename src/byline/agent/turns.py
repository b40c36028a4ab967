"""Beginning a turn, and taking one up again."""

from byline.agent import history, subagents, transcript
from byline.agent.entries import Asked, Halted, Noted, Ran, Resumed, Sources
from byline.agent.session import Session
from byline.agent.transcript import Pending
from byline.core.conversation import ToolResult
from byline.store import Database
from byline.store.sessions.transcripts import Also

_INTERRUPTED = "This call was interrupted. It may be partly done, so check before repeating it."
_NOT_RUN = "This call was not run, because the turn was stopped."


def ask(session: Session, asked: Asked, also: Also | None = None) -> None:
    """Calls left over from the last turn are answered, not run."""
    if left := transcript.pending_calls(session.entries):
        session.append(*(unfinished(pending, session.database) for pending in left))
    session.take_post()
    session.append(asked, also=also)


def resume(session: Session, also: Also | None = None) -> None:
    """A turn that crashed needs nothing but its next step."""
    if not isinstance(transcript.latest(session.entries), Halted):
        return session.append(also=also) if also else None
    end = history.messages(session.entries)[-1]
    if end.role == "assistant" and not end.calls:
        # Models refuse a history that ends with their own words.
        return session.append(Noted("The user asks you to go on."), Resumed(), also=also)
    return session.append(Resumed(), also=also)


def unfinished(pending: Pending, database: Database) -> Ran:
    if pending.subagent and (report := subagents.report(database, pending)):
        return report
    text = _INTERRUPTED if pending.started or pending.subagent else _NOT_RUN
    return Ran(ToolResult(pending.call.id, text, is_error=True), sources=Sources())
