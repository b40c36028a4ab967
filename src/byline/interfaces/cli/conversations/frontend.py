"""What a conversation needs of the terminal, and what the terminal may do to a turn."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Protocol

from byline.core.conversation.approval import Answer, Approval, FieldValue
from byline.core.errors import BylineError, NotFound
from byline.interfaces.cli.conversations.form_entry import FormEntry
from byline.interfaces.cli.conversations.question import ANSWERS, answer_in
from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.output import complain, say
from byline.interfaces.cli.terminal.suggestion import Suggestion
from byline.server.api.client import ApiClient
from byline.server.events import SessionEvent
from byline.server.schemas import Decision

COMMAND_MUST_WAIT = "A command must wait for the turn to end. Ctrl-C stops it."
WILL_READ = "The agent will read that before its next step."

Arguments = Mapping[str, Callable[[], Iterable[str]]]  # What can follow a command.
CommandRunner = Callable[[Entered], Awaitable[object]]
Observer = Callable[[SessionEvent], None]


class TurnControls:
    """Steers a turn and answers its questions, in order, without holding up its events."""

    def __init__(self, client: ApiClient, steer: Callable[[Entered], Awaitable[None]]) -> None:
        self._client, self._steer = client, steer
        self._sending: list[asyncio.Task[None]] = []
        self._in_order = asyncio.Lock()

    def steer(self, entered: Entered) -> None:
        self.later(self._steer(entered))

    def answer(self, asked: Approval, entered: Entered) -> None:
        """Anything but a listed answer is a no, and goes to the agent."""
        if entered.text.lower() not in ANSWERS:
            say("That counts as no, and the agent will read it.")
            self.steer(entered)
        self.later(self._decide(asked, answer_in(entered.text, asked)))

    def send_form(self, form: FormEntry) -> None:
        values = form.values if form.answer == "once" else None
        self.later(self._decide(form.approval, form.answer or "no", values))

    async def wait(self) -> None:
        while self._sending:
            await self._sending.pop(0)

    async def _decide(
        self, asked: Approval, answer: Answer, values: dict[str, FieldValue] | None = None
    ) -> None:
        try:
            await self._client.request("POST", "approvals", asked.id, body=Decision(answer, values))
        except NotFound:
            complain("That answer came too late: the question no longer stands.")

    def later(self, request: Awaitable[None]) -> None:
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

    def offer_commands(self, run: CommandRunner, arguments: Arguments) -> None:
        """To complete commands, and to run those that can be run during a turn."""

    async def read(self) -> Entered:
        """The next message or command. Raises EOFError when there will be none."""

    async def pick(self, question: str, choices: Sequence[Suggestion]) -> str | None:
        """The `text` of the one that was chosen, if one was."""

    def suspended(self) -> AbstractAsyncContextManager[None]:
        """For code that reads the terminal by itself."""

    async def show_earlier(self) -> None:
        """Shows the end of a conversation that is being taken up again."""
