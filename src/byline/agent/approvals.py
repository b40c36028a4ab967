"""Getting the user's approval. An answer comes from an interface, never from a conversation."""

import asyncio
import hashlib
import secrets
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import ClassVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from byline.agent import transcript
from byline.agent.entries import ApprovalDecided, ApprovalRequested, encode
from byline.agent.mail_watch import NOTE, MailWatch
from byline.agent.session import Session
from byline.core.conversation import timestamp
from byline.core.conversation.approval import (
    EXPIRED,
    GRANTED,
    WITHDRAWN,
    Answer,
    Approval,
    ApprovalDecision,
)
from byline.core.system.pausable_clock import PausableClock
from byline.store import Database
from byline.store.access.grants import is_granted
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.approvals import add_approval, close_unanswered, decision_on
from byline.store.sessions.transcripts import post

Key = tuple[str, str]  # A kind and a subject.

_POLL_SECONDS = 0.25  # An answer may be given in another process.


class Deed(Struct, frozen=True):
    """Something that needs the user's approval. A subclass's fields say exactly what."""

    kind: ClassVar[str]
    # Whether an answer may cover later deeds with the same subject, whatever their other fields.
    may_last: ClassVar[bool] = False
    may_last_for_good: ClassVar[bool] = True  # If so, whether beyond its session.
    valid_for: ClassVar[timedelta] = timedelta(days=1)

    def subject(self) -> str:
        """What it is about, such as a host. A lasting answer is kept under this."""
        raise NotImplementedError

    def question(self) -> str:
        """What the user is shown."""
        raise NotImplementedError

    @property
    def key(self) -> Key:
        return self.kind, self.subject()


class Connect(Deed, frozen=True):
    """A connection through the network gate, by any tool or command."""

    kind = "host"
    may_last = True

    host: str

    def subject(self) -> str:
        return self.host

    def question(self) -> str:
        return f"Let the agent connect to {self.host}?"


class ApprovalNeeded(Exception):
    """Ends a tool's `authorize`, which is called again once the user has answered."""

    def __init__(self, request: ApprovalRequested) -> None:
        self.request = request


def approval_for(deed: Deed, now: datetime) -> Approval:
    details = msgspec.json.decode(msgspec.json.encode(deed))
    digest = hashlib.sha256(msgspec.json.encode([deed.kind, details], order="sorted")).hexdigest()
    answers: tuple[Answer, ...] = ("no", "once")
    if deed.may_last:
        answers += ("session", "always") if deed.may_last_for_good else ("session",)
    times = timestamp(now), timestamp(now + deed.valid_for)
    words = deed.kind, deed.subject(), deed.question()
    return Approval(secrets.token_hex(8), *words, answers, details, digest, *times)


class Approvals:
    """The questions of a session and all its subagents."""

    def __init__(
        self, store: AsyncStore, root: str, process: str, changed: Callable[[], Awaitable[None]]
    ) -> None:
        """`changed` is called when there is a new question to show."""
        self._store, self._root, self._process, self._changed = store, root, process, changed
        self._answered = asyncio.Event()
        self._for_calls: dict[Key, ApprovalDecision] = {}
        self._calls = 0
        self.clock = PausableClock()  # It stands still while a running call waits for an answer.
        self.mail = MailWatch()
        self.unattended_wait: timedelta | None = None  # Set if such a turn's questions wait.
        # Called in the transaction that stores a question.
        self.on_stored: Callable[[Connection, Approval], None] = lambda *_: None

    @property
    def settings_count(self) -> bool:
        """Whether what config.toml allows goes without a question."""
        return self.mail.last_read is None

    async def is_granted(self, key: Key) -> bool:
        return await self._store.read(is_granted, *key, self._root, self.mail.last_read or "")

    async def check(
        self, session: Session, call_id: str, deed: Deed, now: datetime
    ) -> ApprovalDecision:
        """What has been decided of this deed. Raises `ApprovalNeeded` if nothing has."""
        wanted = self._approval_for(deed, now)
        for asked, decision in transcript.decisions(session.entries, call_id, timestamp()):
            is_alike = (asked.kind, asked.subject) == deed.key
            if asked.digest == wanted.digest or (is_alike and not decision.allows):
                return decision
        if await self._is_granted(deed):
            return GRANTED
        raise ApprovalNeeded(ApprovalRequested(wanted, call_id))

    async def request(self, session: Session, request: ApprovalRequested) -> None:
        approval = request.approval
        await session.append(request, also=lambda it: self._add(it, approval))
        await self._changed()

    async def record_decision(self, session: Session, approval: Approval) -> bool:
        """Appends the answer to an open question, if there is one yet."""
        if decision := await self._decision(approval):
            await session.append(ApprovalDecided(approval.id, decision))
        return decision is not None

    async def wait(self, approval: Approval) -> ApprovalDecision:
        while not (decision := await self._decision(approval)):
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._answered.wait()
        return decision

    def notify(self) -> None:
        """Saves those who wait the time to their next look."""
        self._answered.set()
        self._answered = asyncio.Event()

    async def ask_now(self, deed: Deed) -> ApprovalDecision:
        """For a command that is running. Its question and answer reach the transcript later."""
        if await self._is_granted(deed):
            return GRANTED
        if decision := self._for_calls.get(deed.key):  # One command makes many connections.
            return decision
        approval = self._approval_for(deed, datetime.now(UTC))
        try:
            await self._store.write(self._add_alone, approval)
            await self._changed()
            with self.clock.paused():
                decision = await self.wait(approval)
        finally:
            await self._store.write(self._post_outcome, approval)
        if decision.answer in ("no", "once"):
            self._for_calls.setdefault(deed.key, decision)  # Never over another call's yes.
        return decision

    @contextmanager
    def during_call(self, allowed: Mapping[Key, ApprovalDecision]) -> Iterator[None]:
        """Subagents share a network, so an answer holds until all their calls under way end."""
        if not self._calls:
            self._for_calls.clear()
        self._calls += 1
        self._for_calls.update(allowed)
        try:
            yield
        finally:
            self._calls -= 1
            if not self._calls:
                self._for_calls.clear()

    async def _is_granted(self, deed: Deed) -> bool:
        return deed.may_last and await self.is_granted(deed.key)

    def _approval_for(self, deed: Deed, now: datetime) -> Approval:
        approval = approval_for(deed, now)
        if wait := self.unattended_wait:
            if deed.valid_for < Deed.valid_for:  # Its kind has a reason to be brief.
                wait = min(wait, deed.valid_for)
            approval = replace(approval, expires=timestamp(now + wait))
        if self.settings_count or not deed.may_last:
            return approval
        first, *rest = approval.question.split("\n", 1)
        return replace(approval, question="\n".join([first, NOTE, *rest]))

    async def _decision(self, approval: Approval) -> ApprovalDecision | None:
        if approval.expires <= timestamp():
            await self._store.write(close_unanswered, approval.id, EXPIRED)
        return await self._store.read(decision_on, approval.id)

    def _add(self, connection: Connection, approval: Approval, process: str | None = None) -> None:
        add_approval(connection, self._root, approval, process)
        self.on_stored(connection, approval)

    def _add_alone(self, database: Database, approval: Approval) -> None:
        with database.write() as connection:
            self._add(connection, approval, self._process)

    def _post_outcome(self, database: Database, approval: Approval) -> None:
        close_unanswered(database, approval.id, WITHDRAWN)
        if decision := decision_on(database, approval.id):
            asked, decided = (
                ApprovalRequested(approval, None),
                ApprovalDecided(approval.id, decision),
            )
            post(database, self._root, encode(asked), encode(decided))


async def withdraw(session: Session) -> None:
    """Closes the open question of a turn that goes no further."""
    if approval := transcript.open_approval(session.entries):
        await session.store.write(close_unanswered, approval.id, WITHDRAWN)
        decision = await session.store.read(decision_on, approval.id)
        await session.append(ApprovalDecided(approval.id, decision or WITHDRAWN))
