"""Reading a session for its page, and again as it grows."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from byline.agent import history, retries, transcript
from byline.agent.details import Checklist, ScreenAction
from byline.agent.entries import Entry, ModelChoice, ToolFinished, TurnHalted, decode
from byline.agent.modes import ModeReader
from byline.agent.session import load_entries
from byline.core.conversation import Receipt
from byline.core.mode import Mode
from byline.core.screen import Surface
from byline.core.text import duration
from byline.interfaces.web import markup, private_hosts, thread
from byline.interfaces.web.mentions import files_named
from byline.interfaces.web.pages import render
from byline.server import turn_state
from byline.server.reports.bylines import total, working_calls
from byline.server.reports.calls import fallback
from byline.server.reports.speech import with_cited
from byline.server.schemas import ProcessInfo, QueuedMessage, WaitingApproval
from byline.server.sessions.manager import SessionManager
from byline.server.sessions.queued import queued_messages
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions.records import SessionInfo, find_session, root_of
from byline.store.sessions.transcripts import posted, time_of
from byline.store.training.feedback import thumbs

_STEPS_OF_A_SUBAGENT = 4


@dataclass(frozen=True)
class SessionState:
    """What the page's controls depend on."""

    title: str
    running: bool
    stopped: bool
    private: bool
    model: str | None
    plan: Checklist | None
    processes: list[ProcessInfo]
    mode: Mode
    screens: list[Surface]  # Those that are open in this process, and so can be shown.
    has_distant_screen: bool  # Another process is running a turn that has used one.
    own_question: str | None  # The id of the approval that its own transcript waits on.


@dataclass(frozen=True)
class RetryWait:
    """What the page shows while a session waits to make a call again."""

    reason: str
    left: str
    attempt: int
    attempts: int


@dataclass(frozen=True)
class SubagentView:
    """What its parent's page shows of a subagent."""

    id: str
    running: bool
    calls: list[Receipt]
    latest: list[thread.ToolStep]
    retry: RetryWait | None

    @property
    def signers(self) -> list[Receipt]:
        """For each model that answered, the call that has the most to tell."""
        real = [it for it in self.calls if not it.copies]
        answered = [it for it in real if it.status == "ok"] or real[-1:]
        ranked = sorted(answered, key=lambda it: (it.verdict == "mismatch", bool(fallback(it))))
        return [*{it.model: it for it in ranked}.values()]


class SessionReader:
    """A session's transcript, read as far as it has grown. Its methods read the store."""

    def __init__(self, manager: SessionManager, info: SessionInfo, end: int | None = None) -> None:
        self.info, self._manager, self._database = info, manager, manager.store.database
        self.entries: list[Entry] = []
        self._children: dict[str, SessionReader] = {}
        self._totals: dict[int, str | None] = {}
        self._files: dict[int, markup.Files] = {}
        self._root = root_of(self._database, info)
        self._mode = ModeReader(self._root)
        self.refresh(end)

    def refresh(self, end: int | None = None) -> None:
        self.info = find_session(self._database, self.info.id)
        if self.info.length > len(self.entries):
            self.entries += load_entries(self._database, self.info.id, len(self.entries), end)
            self._files.clear()  # A tool may have made or removed one.

    def html(self, start: int, end: int) -> dict[str, str]:
        """By the id of its element."""
        database, found = self._database, {}
        # A call is opened before the entry that tells of it, and after the one before that.
        since, until = (time_of(database, self.info.id, place) for place in (start - 1, end))
        receipts = agents_receipts(
            database,
            self.info.id,
            since=datetime.fromisoformat(since) if since else None,
            until=datetime.fromisoformat(until) if until else None,
        )
        receipts = with_cited(database, receipts, self.entries[start:end])
        own = (it for it in receipts if it.session == self.info.id)
        rated = database.query(thumbs, [it.id for it in receipts])
        waiting = {approval.id for approval in self._manager.queries.approvals()}
        for item in thread.items(self.entries, start, end, own):
            children = {step.child: self._child(step.child) for step in item.steps if step.child}
            found[f"item-{item.position}"] = render(
                "item.html",
                item=item,
                children=children,
                session=self.info.id,
                rated=rated,
                waiting=waiting,
                files=self._files_named(item),
                turn_total=self._turn_total(item) if item.ends_work else None,
                offers=self._offers(item),
            )
        return found

    def waiting(self) -> list[QueuedMessage]:
        """What the user has said that the agent has yet to read."""
        return queued_messages(self._database, self.info.id)

    def questions(self) -> list[WaitingApproval]:
        """The one to show. A subagent's own comes first, but it may be held up by another."""
        if self.info.parent and not self._manager.services.is_running(self.info):
            return []
        own = transcript.open_approval(self.entries) if self.info.parent else None
        waiting = self._manager.queries.approvals(self._root)
        return sorted(waiting, key=lambda it: not own or it.id != own.id)[:1]

    def retry_wait(self) -> RetryWait | None:
        """From the transcript, so that it shows whichever process is doing the waiting."""
        retry = retries.pending(self.entries)
        if not retry or not (left := retries.seconds_until(retry, datetime.now(UTC))):
            return None
        if not self._manager.services.is_running(self.info):
            return None
        return RetryWait(retry.reason, duration(left), retry.attempt + 1, retry.attempts)

    def state(self) -> SessionState:
        runner = self._manager.runners.get(self.info.id)
        chosen = transcript.last(ModelChoice, [*self.entries, *self._inbox()])
        running = self._manager.services.is_running(self.info)
        is_left = (
            isinstance(transcript.latest(self.entries), TurnHalted) or self.info.active is not None
        )
        plan = finished.details if (finished := history.plan(self.entries)) else None
        screens = [it.surface for it in runner.screens.open] if runner else []
        return SessionState(
            self.info.title or "New conversation",
            running,
            is_left and not running,
            self.info.private,
            chosen.model if chosen else None,
            plan if isinstance(plan, Checklist) else None,
            runner.processes if runner else [],
            self._mode.read(self._database),
            screens,
            running and not screens and self._runs_elsewhere() and self._turn_used_a_screen(),
            asked.id if (asked := transcript.open_approval(self.entries)) else None,
        )

    def _turn_total(self, item: thread.ThreadItem) -> str | None:
        """Of its turn so far, with subagents, retries and summaries. None if it made no call."""
        if item.position in self._totals:
            return self._totals[item.position]
        start = max(turn_state.starts(self.entries[: item.position]), default=1) - 1
        began, ended = (time_of(self._database, self.info.id, n) for n in (start, item.position))
        assert began and ended
        until = datetime.fromisoformat(ended) + timedelta(milliseconds=1)
        calls = working_calls(
            agents_receipts(self._database, self.info.id, datetime.fromisoformat(began), until)
        )
        words = total(calls) if calls else None
        if all(it.status != "open" for it in calls):
            self._totals[item.position] = words
        return words

    def _files_named(self, item: thread.ThreadItem) -> markup.Files:
        if item.position not in self._files and markup.mentions(item.text):
            self._files[item.position] = files_named(self._manager, self.info, item.text)
        return self._files.get(item.position, {})

    def _offers(self, item: thread.ThreadItem) -> dict[int, list[private_hosts.Offer]]:
        """By the position of the result that tells of them."""
        if self.info.private:
            return {}
        return {
            step.position: private_hosts.offers(step.finished, self._manager.services.settings())
            for step in item.steps
            if step.finished and step.finished.refused
        }

    def _runs_elsewhere(self) -> bool:
        return self.info.holder != self._manager.services.liveness.name

    def _turn_used_a_screen(self) -> bool:
        results = (it for it in transcript.turn(self.entries) if type(it) is ToolFinished)
        return any(type(it.details) is ScreenAction for it in results)

    def _inbox(self) -> list[Entry]:
        return [*map(decode, posted(self._database, self.info.id)[0])]

    def _child(self, session: str) -> SubagentView:
        manager = self._manager
        if reader := self._children.get(session):
            reader.refresh()
        else:
            reader = self._children[session] = SessionReader(
                manager, find_session(self._database, session)
            )
        end = len(reader.entries)
        start = thread.reach_back(reader.entries, end, _STEPS_OF_A_SUBAGENT)
        steps = [it for item in thread.items(reader.entries, start, end, ()) for it in item.steps]
        calls = agents_receipts(self._database, session)
        running = manager.services.is_running(reader.info)
        latest = steps[-_STEPS_OF_A_SUBAGENT:]
        return SubagentView(session, running, calls, latest, reader.retry_wait())
