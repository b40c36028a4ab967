"""What a conversation needs of the terminal, and what the terminal may do to a turn."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Protocol

from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import BylineError, NotFound
from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.output import complain, say
from byline.server.api.client import ApiClient
from byline.server.events import SessionEvent
from byline.server.schemas import Decision

ANSWERS: dict[str, Answer] = {
    "y": "once", "yes": "once", "once": "once", "s": "session", "session": "session",
    "a": "always", "always": "always", "n": "no", "no": "no", "": "no",
}  # fmt: skip
COMMAND_MUST_WAIT = "A command must wait for the turn to end. Ctrl-C stops it."
WILL_READ = "The agent will read that before its next step."
_CHOICES = {"once": "[y] once", "session": "[s] for this session", "always": "[a] always"}

Observer = Callable[[SessionEvent], None]


class TurnControls:
    """Steers a turn and answers its questions, in the order given, without holding up its events."""

    def __init__(self, client: ApiClient, steer: Callable[[Entered], Awaitable[None]]) -> None:
        self._client, self._steer = client, steer
        self._sending: list[asyncio.Task[None]] = []
        self._in_order = asyncio.Lock()

    def steer(self, entered: Entered) -> None:
        self._later(self._steer(entered))

    def answer(self, asked: Approval, entered: Entered) -> None:
        """Anything but a listed answer is a no, and goes to the agent."""
        if entered.text.lower() not in ANSWERS:
            say("That counts as no, and the agent will read it.")
            self.steer(entered)
        self._later(self._decide(asked, answer_in(entered.text, asked)))

    async def wait(self) -> None:
        await asyncio.gather(*self._sending)

    async def _decide(self, asked: Approval, answer: Answer) -> None:
        try:
            await self._client.request("POST", "approvals", asked.id, body=Decision(answer))
        except NotFound:
            complain("That answer came too late: the question no longer stands.")

    def _later(self, request: Awaitable[None]) -> None:
        async def send() -> None:
            async with self._in_order:
                try:
                    await request
                except BylineError as error:
                    complain(str(error))

        self._sending.append(asyncio.create_task(send()))


class Frontend(Protocol):
    """A terminal that shows turns: a plain one, or one that is redrawn."""

    def busy(self, stop: Callable[[], None]) -> AbstractContextManager[None]:
        """Lasts from before a turn is sent until it has ended."""

    def following(
        self, session: str, controls: TurnControls
    ) -> AbstractAsyncContextManager[Observer]:
        """Lasts while its events come. What is typed meanwhile goes to `controls`."""


def answer_in(text: str, asked: Approval) -> Answer:
    answer = ANSWERS.get(text.lower(), "no")
    return answer if answer in asked.answers else "no"


def choices_of(asked: Approval) -> str:
    offered = [words for answer, words in _CHOICES.items() if answer in asked.answers]
    return ", ".join([*offered, "[N] no:"]) if len(offered) > 1 else "[y/N]"


def split_command(entered: Entered) -> tuple[str, str] | None:
    """A name and an argument, if it has the form of a command. "/etc/hosts is..." has not."""
    found = re.fullmatch(r"(/[A-Za-z]+)(?:\s+(.*))?", entered.text, re.DOTALL)
    return (found[1].lower(), found[2] or "") if found and not entered.is_paste else None
