"""Asking the user's leave. An answer comes from their own interface, never from a conversation."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from byline.core.conversation.approval import Answer, Approval, Kind
from byline.store import Database
from byline.store.access.grants import grant, is_granted

Ask = Callable[[Approval], Awaitable[Answer | None]]  # None if nobody is there.

_ONLY_ONCE: tuple[Kind, ...] = ("command", "schedule")


class Approvals:
    """For a session and all its subagents."""

    def __init__(self, database: Database, session: str, ask: Ask) -> None:
        self._database, self._session, self._ask = database, session, ask
        self._answers: dict[tuple[Kind, str], Answer | None] = {}
        self._calls = 0
        self._one_at_a_time = asyncio.Lock()

    async def ask(self, kind: Kind, subject: str, question: str) -> Answer | None:
        if is_granted(self._database, kind, subject, self._session):
            return "session"
        async with self._one_at_a_time:
            if is_granted(self._database, kind, subject, self._session):  # Meanwhile.
                return "session"
            if (kind, subject) in self._answers:
                return self._answers[kind, subject]
            lasting: tuple[Answer, ...] = () if kind in _ONLY_ONCE else ("session", "always")
            approval = Approval(
                secrets.token_hex(8), kind, subject, question, ("no", "once", *lasting)
            )
            answer = await self._ask(approval)
        if answer in lasting:
            grant(self._database, kind, subject, self._session if answer == "session" else None)
        elif kind == "host":  # One command makes many connections.
            self._answers[kind, subject] = answer
        return answer

    @contextmanager
    def for_one_call(self) -> Iterator[None]:
        """Subagents share a network, so an answer holds until all their calls under way end."""
        self._count(+1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        if 0 in (self._calls, self._calls + change):
            self._answers.clear()
        self._calls += change
