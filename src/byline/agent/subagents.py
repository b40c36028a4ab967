"""A subagent is a session with a parent. Its result is its transcript, and so survives a crash."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from byline.agent import history, limits, modes, transcript
from byline.agent.entries import (
    AssistantMessage,
    Entry,
    ModeChoice,
    ModelChoice,
    Sources,
    SubagentBudget,
    SubagentStarted,
    ToolFinished,
    TurnHalted,
    UserMessage,
)
from byline.agent.mail_watch import has_mail
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session, load_entries, rows
from byline.agent.tools import registry
from byline.agent.tools.base import DelegatingTool
from byline.agent.transcript import PendingCall
from byline.core.config import Limits
from byline.core.conversation import Message, Text, ToolCall, ToolResult
from byline.store import Database
from byline.store.sessions.records import add_session, new_id, title_of
from byline.store.sessions.transcripts import add_entries

_LONGEST_REPORT = 30_000


def is_delegation(call: ToolCall) -> bool:
    tool = registry.tool_named(call.name)
    return tool is not None and issubclass(tool, DelegatingTool)


async def start(
    session: Session, tasks: dict[str, DelegatingTool], runtime: SessionRuntime, allowed: Limits
) -> None:
    """Makes a session for each task, by the id of its call. They share what the turn has left."""
    turn = transcript.turn(session.entries)
    budget = SubagentBudget(
        depth=transcript.depth(session.entries) + 1,
        cost=(allowed.cost - transcript.cost(turn)) / len(tasks),
        seconds=limits.seconds_left(turn, allowed),
    )
    started = [SubagentStarted(call_id, new_id()) for call_id in tasks]

    def create(connection: Connection) -> None:
        for child, tool in zip(started, tasks.values(), strict=True):
            title = title_of(tool.task)
            facts = {"parent": session.id, "private": runtime.private}
            add_session(connection, child.session, str(runtime.workspace), title, **facts)
            add_entries(connection, child.session, 0, rows([budget, *_brief(tool, session)]))

    await session.append(*started, also=create)


def _brief(tool: DelegatingTool, parent: Session) -> list[Entry]:
    chosen: list[Entry] = []
    if tool.model:
        asker = transcript.last(AssistantMessage, parent.entries)
        chosen = [ModelChoice(tool.model, "model", asker.model if asker else None)]
    elif inherited := transcript.last(ModelChoice, parent.entries):
        chosen = [ModelChoice(inherited.model, "parent")]
    sources = Sources(
        quoted=((parent.id, len(parent.entries)),), retells_mail=has_mail(parent.entries)
    )
    return [*chosen, UserMessage(Message("user", (Text(tool.task),)), sources)]


async def inherited_mode(session: Session, runtime: SessionRuntime) -> ModeChoice | None:
    """For a subagent that has yet to be told the mode that its calls are held to."""
    if not transcript.depth(session.entries):
        return None
    mode = await session.store.read(runtime.mode.read)
    return None if mode == modes.recorded(session.entries) else ModeChoice(mode)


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
        sources=Sources(
            quoted=((pending.subagent, len(entries)),),
            via="a subagent's answer",
            retells_mail=has_mail(entries),
        ),
    )
