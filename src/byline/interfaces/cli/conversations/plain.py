"""The front end for pipes, `--json` and terminals that cannot be redrawn."""

import asyncio
import signal
import sys
import termios
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    nullcontext,
    suppress,
)

from byline.core.conversation.approval import Approval
from byline.interfaces.cli.conversations.client import ChatClient
from byline.interfaces.cli.conversations.form_entry import FormEntry, form_begun_by
from byline.interfaces.cli.conversations.frontend import (
    COMMAND_MUST_WAIT,
    WILL_READ,
    Arguments,
    CommandRunner,
    Observer,
    TurnControls,
)
from byline.interfaces.cli.conversations.question import choices_of
from byline.interfaces.cli.conversations.screen import Screen
from byline.interfaces.cli.conversations.slash_commands import split_command
from byline.interfaces.cli.terminal.ask import ask
from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.lines import read_entered
from byline.interfaces.cli.terminal.output import (
    is_in_front,
    is_interactive,
    one_line,
    say,
    warn,
    write,
)
from byline.interfaces.cli.terminal.suggestion import Suggestion
from byline.server import events

_MOST_LISTED = 20


class PlainFrontend:
    """Only ever appends text, and leaves the editing of lines to the terminal."""

    def __init__(self, chat: ChatClient, stream_answer: bool = True) -> None:
        self._chat, self._screen = chat, Screen(stream_answer)

    def busy(self, stop: Callable[[], None]) -> AbstractContextManager[None]:
        return nullcontext()  # Ctrl-C comes as a signal.

    @asynccontextmanager
    async def following(self, session: str, controls: TurnControls) -> AsyncIterator[Observer]:
        self._screen.session = session
        keyboard = _Keyboard(self._screen, controls)
        try:
            yield keyboard.observe
        finally:
            await keyboard.close()
            self._screen.go_on()
            self._screen.settle()

    def offer_commands(self, run: CommandRunner, arguments: Arguments) -> None:
        pass  # It has no completion, and holds its output for a question.

    async def read(self) -> Entered:
        if not sys.stdin.isatty():
            # In a thread, since this process's event loop may be running sessions too.
            if not (line := await asyncio.to_thread(sys.stdin.buffer.readline)):
                raise EOFError
            return Entered(line.decode("utf-8-sig", "replace").strip())
        if sys.stdout.isatty():
            print(self._chat.prompt, end="", flush=True)
        loop, reading = asyncio.get_running_loop(), asyncio.create_task(read_entered())
        loop.add_signal_handler(signal.SIGINT, reading.cancel)
        try:
            await asyncio.wait([reading])
        finally:
            loop.remove_signal_handler(signal.SIGINT)
        if reading.cancelled():  # Ctrl-C gives up the line.
            say("")
            return Entered("")
        return reading.result()

    async def pick(self, question: str, choices: Sequence[Suggestion]) -> str | None:
        numbered = {str(number): it for number, it in enumerate(choices[:_MOST_LISTED], 1)}
        for number, choice in numbered.items():
            write(f"{number:>2}. {one_line(choice.label)}  {choice.note}")
        with suppress(EOFError):
            if is_interactive() and (chosen := numbered.get(await ask(f"{question} Number:"))):
                return chosen.text
        return None

    def suspended(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def show_earlier(self) -> None:
        pass  # A pipe must get only new answers.


class _Keyboard:
    """What is typed while a turn is under way: the answer to a question, or else steering."""

    def __init__(self, screen: Screen, controls: TurnControls) -> None:
        self._screen, self._controls = screen, controls
        self._asked: Approval | None = None
        self._form: FormEntry | None = None
        self._reading = asyncio.create_task(self._read()) if is_in_front() else None

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])

    def observe(self, event: events.SessionEvent) -> None:
        self._screen.observe(event)
        if isinstance(event, events.ApprovalEvent) and is_interactive():
            self._ask(event.approval)
        elif isinstance(event, events.DecidedEvent) and self._asked:
            say("\nThe question no longer stands.")
            self._asked = self._form = None
            _forget_typing()
            self._screen.go_on()

    def _ask(self, approval: Approval) -> None:
        self._screen.pause()
        _forget_typing()
        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        warn(approval.question)
        print(choices_of(approval), end=" ", file=sys.stderr, flush=True)
        self._asked, self._form = approval, None

    async def _read(self) -> None:
        with suppress(EOFError):  # Ctrl-D, or the terminal has gone.
            while True:
                self._take(await read_entered())
        self._form = None
        self._take(Entered(""))

    def _take(self, entered: Entered) -> None:
        asked = self._asked
        if form := self._form:
            form.take(entered.text)
            self._continue(form)
        elif asked and (form := form_begun_by(entered, asked)):
            self._continue(form)
        elif asked and not entered.is_paste:
            self._end_question()
            self._controls.answer(asked, entered)
        elif split_command(entered):
            self._screen.warn(COMMAND_MUST_WAIT)
        elif entered.text:
            self._screen.say(WILL_READ)
            self._controls.steer(entered)
            if asked:
                warn(f"The question stands. {choices_of(asked)}")

    def _continue(self, form: FormEntry) -> None:
        if form.answer:
            self._end_question()
            self._controls.send_form(form)
        else:
            self._form = form
            warn(form.text)
            print(form.prompt, end=" ", file=sys.stderr, flush=True)

    def _end_question(self) -> None:
        self._asked = self._form = None
        self._screen.go_on()
        self._screen.settle()


def _forget_typing() -> None:
    """What was typed for one purpose must not serve another."""
    with suppress(termios.error):
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
