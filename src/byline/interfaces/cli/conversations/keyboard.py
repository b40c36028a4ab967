"""What is typed while a turn is under way: the answer to a question, or else steering."""

import asyncio
import os
import sys
import termios
from collections.abc import Awaitable, Callable
from typing import Self

from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import BylineError
from byline.interfaces.cli.conversations.screen import Screen
from byline.interfaces.cli.terminal.output import complain, is_interactive, say, warn
from byline.server import events
from byline.server.api.client import ApiClient
from byline.server.schemas import Decision

_WORDS: dict[str, Answer] = {
    "y": "once", "yes": "once", "once": "once", "s": "session", "session": "session",
    "a": "always", "always": "always",
}  # fmt: skip


class Keyboard:
    """Reads the terminal during a turn."""

    def __init__(
        self, client: ApiClient, screen: Screen, steer: Callable[[str], Awaitable[None]]
    ) -> None:
        self._client, self._screen, self._steer = client, screen, steer
        self._asked: Approval | None = None
        self._sending: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        if _is_in_front():
            asyncio.get_running_loop().add_reader(sys.stdin, self._read)
        return self

    async def __aexit__(self, *_: object) -> None:
        if is_interactive():
            asyncio.get_running_loop().remove_reader(sys.stdin)
        await asyncio.gather(*self._sending)

    def observe(self, event: events.SessionEvent) -> None:
        if isinstance(event, events.ApprovalEvent) and is_interactive():
            self._ask(event.approval)
        elif isinstance(event, events.DecidedEvent) and self._asked:
            say("\nThe question no longer stands.")
            self._asked = None
            self._screen.go_on()

    def later(self, request: Awaitable[object]) -> None:
        async def send() -> None:
            try:
                await request
            except BylineError as error:
                complain(str(error))

        self._sending.append(asyncio.create_task(send()))

    def _ask(self, approval: Approval) -> None:
        self._screen.pause()
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before is no answer to this.
        asyncio.get_running_loop().add_reader(sys.stdin, self._read)
        warn(approval.question)
        lasting = "always" in approval.answers
        choices = "[y] once, [s] for this session, [a] always, [N] no:" if lasting else "[y/N]"
        print(choices, end=" ", file=sys.stderr, flush=True)
        self._asked = approval

    def _read(self) -> None:
        if not (typed := os.read(sys.stdin.fileno(), 65536)):  # Ctrl-D, or the terminal has gone.
            asyncio.get_running_loop().remove_reader(sys.stdin)
        line = typed.decode(errors="replace").strip()
        if asked := self._asked:
            self._asked = None
            self._screen.go_on()
            self.later(self._answer(asked, line))
        elif line.startswith("/") and line[1:].partition(" ")[0].isalpha():
            self._screen.warn("A command must wait for the turn to end. Ctrl-C stops it.")
        elif line:
            self._screen.say("The agent will read that before its next step.")
            self.later(self._steer(line))

    async def _answer(self, asked: Approval, line: str) -> None:
        if line.lower() not in (*_WORDS, "", "n", "no"):
            self._screen.say("That counts as no, and the agent will read it.")
            await self._steer(line)
        answer = _WORDS.get(line.lower(), "no")
        decision = Decision(answer if answer in asked.answers else "no")
        await self._client.request("POST", "approvals", asked.id, body=decision)


def _is_in_front() -> bool:
    """A job in the background would be stopped for reading the terminal."""
    try:
        return is_interactive() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False
