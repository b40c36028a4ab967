"""Asking the user's leave. An answer comes from their own interface, never from a conversation."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from byline.conversation.approval import Answer, Approval, Kind
from byline.store import Database
from byline.store.grants import grant, is_granted

Ask = Callable[[Approval], Awaitable[Answer]]  # It says no if nobody is there.

_ONLY_ONCE: tuple[Kind, ...] = ("command", "schedule")


class Approvals:
    """For a session and all its subagents."""

    def __init__(self, database: Database, session: str, ask: Ask) -> None:
        self._database, self._session, self._ask = database, session, ask
        self._answers: dict[tuple[Kind, str], bool] = {}
        self._one_at_a_time = asyncio.Lock()

    async def allows(self, kind: Kind, subject: str, question: str) -> bool:
        if (known := self._known(kind, subject)) is not None:
            return known
        async with self._one_at_a_time:
            if (known := self._known(kind, subject)) is not None:  # It was answered meanwhile.
                return known
            lasting: tuple[Answer, ...] = () if kind in _ONLY_ONCE else ("session", "always")
            approval = Approval(
                secrets.token_hex(8), kind, subject, question, ("no", "once", *lasting)
            )
            answer = await self._ask(approval)
        if answer in lasting:
            grant(self._database, kind, subject, self._session if answer == "session" else None)
        elif kind == "host":  # One command makes many connections.
            self._answers[kind, subject] = answer == "once"
        return answer != "no"

    def lapse(self) -> None:
        """The tool call for which an answer was given has ended."""
        self._answers.clear()

    def _known(self, kind: Kind, subject: str) -> bool | None:
        if is_granted(self._database, kind, subject, self._session):
            return True
        return self._answers.get((kind, subject))
