"""A subagent is a session with a parent. Its result is its transcript, and so survives a crash."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace
from sqlalchemy import Connection

from byline.agent import history, limits, tools, transcript
from byline.agent.entries import (
    AssistantMessage,
    Entry,
    ModelChoice,
    Sources,
    SubagentBudget,
    SubagentStarted,
    ToolFinished,
    TurnHalted,
    UserMessage,
)
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session, load_entries, rows
from byline.agent.tools.delegation import Subagent
from byline.agent.transcript import PendingCall
from byline.core.config import Limits
from byline.core.conversation import Message, Text, ToolResult
from byline.store import Database
from byline.store.sessions.records import add_session, new_id, title_of
from byline.store.sessions.transcripts import add_entries

_LONGEST_REPORT = 30_000


async def delegate(
    session: Session, batch: list[PendingCall], runtime: SessionRuntime, allowed: Limits
) -> None:
    """Makes a session for each of the subagents that the batch opens with."""
    context = tools.ToolContext(runtime, session, limits.for_tool(session.entries, allowed))
    wanted: dict[str, Subagent] = {}
    for pending in takewhile(lambda it: it.call.name == "subagent", batch[: allowed.subagents]):
        if wanted and limits.turned_down(pending.call, session.entries):
            break
        action = await tools.admit(pending.call, context)
        if not isinstance(action, Subagent):
            if not wanted and isinstance(action, tools.ToolOutput):
                session.append(action.answering(pending.call))
            break  # Results stand in the order of their calls, so this one must wait its turn.
        if wanted:
            runtime.observe(session.id, pending.call)
        wanted[pending.call.id] = action

    turn, above = transcript.turn(session.entries), transcript.commission(session.entries)
    commission = SubagentBudget(
        depth=above.depth + 1 if above else 1,
        cost=(allowed.cost - transcript.cost(turn)) / max(len(wanted), 1),
        seconds=limits.seconds_left(turn, allowed),
    )
    made = [SubagentStarted(call_id, new_id()) for call_id in wanted]

    def create(connection: Connection) -> None:
        for child, action in zip(made, wanted.values(), strict=True):
            title = title_of(action.task)
            facts = {"parent": session.id, "private": runtime.private}
            add_session(connection, child.session, str(runtime.workspace), title, **facts)
            opening = [commission, *_brief(action, session)]
            add_entries(connection, child.session, 0, rows(opening))

    if made:
        session.append(*made, also=create)


def _brief(action: Subagent, parent: Session) -> list[Entry]:
    chosen: list[Entry] = []
    if action.model:
        asker = transcript.last(AssistantMessage, parent.entries)
        chosen = [ModelChoice(action.model, "model", asker.model if asker else None)]
    elif inherited := transcript.last(ModelChoice, parent.entries):
        chosen = [ModelChoice(inherited.model, "parent")]
    sources = Sources(quoted=((parent.id, len(parent.entries)),))
    return [*chosen, UserMessage(Message("user", (Text(action.task),)), sources)]


def has_ended(entries: Sequence[Entry]) -> bool:
    """One that the user stopped has not: it goes on when its parent does."""
    end = transcript.latest(entries)
    return transcript.is_answered(entries) or (isinstance(end, TurnHalted) and not end.by_user)


def reports(database: Database, batch: list[PendingCall]) -> list[ToolFinished]:
    """Those of all the subagents under way, or none until all have ended."""
    found = [report(database, pending) for pending in batch if pending.subagent]
    ended = [ran for ran in found if ran]
    if len(ended) < len(found):
        return []
    longest = max(ended, key=lambda ran: ran.seconds)  # They ran at the same time.
    return [ran if ran is longest else replace(ran, seconds=0) for ran in ended]


def report(database: Database, pending: PendingCall) -> ToolFinished | None:
    assert pending.subagent is not None
    entries = load_entries(database, pending.subagent)
    if not has_ended(entries):
        return None
    text, halted = transcript.answer(entries)
    if halted:
        text = f"The subagent did not finish. {halted.reason}\n\n{text}".strip()
    return ToolFinished(
        ToolResult(pending.call.id, history.abridged(text, _LONGEST_REPORT), bool(halted)),
        transcript.seconds(transcript.turn(entries)),
        cost=transcript.cost(transcript.turn(entries)),
        sources=Sources(quoted=((pending.subagent, len(entries)),)),
    )
