"""The front end for a terminal that can be redrawn: it joins the editor, the turn and the meter."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Self

from prompt_toolkit.history import FileHistory
from rich.text import Text

from byline.core.errors import BylineError, describe
from byline.core.mode import Mode
from byline.interfaces.cli.conversations.client import ChatClient
from byline.interfaces.cli.conversations.completion import Completer
from byline.interfaces.cli.conversations.form_entry import form_begun_by
from byline.interfaces.cli.conversations.frontend import (
    COMMAND_MUST_WAIT,
    WILL_READ,
    Arguments,
    CommandRunner,
    Observer,
    TurnControls,
)
from byline.interfaces.cli.conversations.live_question import LiveQuestion
from byline.interfaces.cli.conversations.live_screen import LiveScreen
from byline.interfaces.cli.conversations.meter import Meter, read_meter
from byline.interfaces.cli.conversations.question import ANSWERS, answer_in, diff_in
from byline.interfaces.cli.conversations.slash_commands import COMMANDS, mode_after, split_command
from byline.interfaces.cli.terminal.display import Display, Frame
from byline.interfaces.cli.terminal.editor import Editor
from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.styled import clipped
from byline.interfaces.cli.terminal.suggestion import Suggestion
from byline.server import events

_TICK_SECONDS = 0.125
_MENU_ROWS = 8
_MOVES_THE_METER = (events.ReplyEvent, events.SummaryEvent, events.ModeEvent, events.ModelEvent)


class LiveFrontend:
    """Gives the editor's keys their meaning, which depends on what is being waited for."""

    def __init__(self, chat: ChatClient) -> None:
        self._completer = Completer(lambda: chat.workspace)
        self._run_command: CommandRunner | None = None
        self._chat, self._meter = chat, Meter()
        self._editor = Editor(self, FileHistory(chat.home.history))
        self._editor.bind("s-tab", to=self._next_mode)
        self._editor.bind("c-o", to=lambda: self._screen.print_last_result())
        self._display = Display(self._editor, self._compose)
        self._screen = LiveScreen(self._display)
        self._unread: deque[Entered] = deque()
        self._has_input = asyncio.Event()
        self._is_reading = self._has_ended = False
        self._stop: Callable[[], None] | None = None
        self._controls: TurnControls | None = None
        self._question: LiveQuestion | None = None
        self._picking: tuple[str, Sequence[Suggestion], asyncio.Future[str | None]] | None = None
        self._requests: set[asyncio.Task[None]] = set()
        self._in_order = asyncio.Lock()
        self._wanted_mode: Mode | None = None  # Until the server has it.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        await self._read_meter()
        async with self._display.running(self._hang_up):
            try:
                yield self
            finally:
                await self._finish_requests()
                for entered in self._unread:
                    self._screen.print(f"Not sent: {entered.text}", "yellow")

    # What a conversation needs:

    @contextmanager
    def busy(self, stop: Callable[[], None]) -> Iterator[None]:
        self._stop, ticking = stop, asyncio.create_task(self._tick())
        self._screen.begin()
        try:
            yield
        finally:
            self._stop = None
            ticking.cancel()
            self._display.redraw()

    @asynccontextmanager
    async def following(self, session: str, controls: TurnControls) -> AsyncIterator[Observer]:
        self._controls = controls
        while self._unread and not split_command(self._unread[0]):  # Typed as the turn began.
            controls.steer(self._unread.popleft())
        try:
            yield partial(self._observe, session)
        finally:
            self._controls = None
            self._drop_question()
            self._screen.settle()

    def offer_commands(self, run: CommandRunner, arguments: Arguments) -> None:
        self._run_command, self._completer.arguments = run, arguments

    async def read(self) -> Entered:
        self._request(self._read_meter)
        self._display.redraw()
        while not (self._unread or self._has_ended):
            self._is_reading = True
            self._has_input.clear()
            await self._has_input.wait()
        self._is_reading = False
        await self._finish_requests()  # A change of mode must come before the message after it.
        if not self._unread:
            raise EOFError
        return self._unread.popleft()

    async def pick(self, question: str, choices: Sequence[Suggestion]) -> str | None:
        if self._has_ended:
            return None
        self._picking = question, choices, asyncio.get_running_loop().create_future()
        self._editor.open_menu()
        self._display.redraw()
        return await self._picking[2]

    def suspended(self) -> AbstractAsyncContextManager[None]:
        return self._display.suspended()

    async def show_earlier(self) -> None:
        self._screen.print_earlier(await self._chat.stored_events(), self._chat.prompt)

    # What the editor needs:

    @property
    def prompt(self) -> str:
        if self._picking:
            return "find> "
        if self._is_answering:
            return "answer> "
        if self._stop:
            return "steer> "
        return self._chat.prompt if self._is_reading else " " * len(self._chat.prompt)

    @property
    def wants_one_line(self) -> bool:
        return bool(self._picking) or self._is_answering

    def suggest(self, before_cursor: str) -> Sequence[Suggestion]:
        if self._picking:
            words = self._editor.draft.lower().split()
            texts = ((it, f"{it.label} {it.note}".lower()) for it in self._picking[1])
            return [it for it, text in texts if all(word in text for word in words)]
        return [] if self._is_answering else self._completer.suggest(before_cursor)

    def on_enter(self) -> None:
        entered, chosen = self._editor.entered, self._editor.menu.chosen
        command = split_command(entered)
        if self._picking:
            self._end_picking(chosen.text if chosen else None)
        elif self._question and self._question.form:
            self._fill_in(self._question, entered)
        elif command and self._stop:
            self._command_during_turn(command[0], entered)
        elif self._is_answering and not entered.is_paste:
            self._answer(entered)
        elif not entered.text:
            self._editor.clear()
        elif self._controls:
            self._take_draft("steer> ")
            self._screen.print(WILL_READ, "dim")
            self._controls.steer(entered)
        else:
            self._take_draft(self._chat.prompt)
            self._unread.append(entered)
            self._has_input.set()

    def on_escape(self) -> None:
        if self._picking:
            self._end_picking(None)
        elif self._stop:
            self._stop()

    def on_interrupt(self) -> None:
        if self._picking or self._stop:
            self.on_escape()
        elif self._editor.draft:
            self._editor.clear(remember=True)
        else:
            self._screen.print("Ctrl-D leaves.", "dim")

    def on_end_of_input(self) -> None:
        if self._is_answering:
            self._answer(Entered(""))
        elif self._picking:
            self._end_picking(None)
        elif not self._stop:
            self._hang_up()

    def on_emptied(self) -> None:
        if self._question:
            self._question.behind_draft = False

    @property
    def _is_answering(self) -> bool:
        return self._question is not None and not self._question.behind_draft

    def _take_draft(self, prompt: str) -> None:
        self._screen.print_message(prompt, self._editor.draft.strip("\n"))
        self._editor.clear(remember=True)

    def _command_during_turn(self, name: str, entered: Entered) -> None:
        if (run := self._run_command) and name in COMMANDS and COMMANDS[name].during_turn:
            self._take_draft(self._chat.prompt)
            self._request(partial(run, entered))
            self._request(self._read_meter)
        else:
            self._screen.print(COMMAND_MUST_WAIT, "yellow")

    def _answer(self, entered: Entered) -> None:
        assert self._question and self._controls
        question = self._question
        if form := form_begun_by(entered, question.approval):
            self._display.print(question.body(self._display.width) * (not question.is_printed))
            question.form, question.is_printed = form, False
            self._editor.clear()
            return
        self._question = None
        answer = answer_in(entered.text, question.approval)
        self._screen.print(question.answered_here(answer), "dim")
        if entered.text.lower() in ANSWERS:
            self._editor.clear()
        else:
            self._take_draft("steer> ")
        self._controls.answer(question.approval, entered)
        self._screen.restart_timers()

    def _fill_in(self, question: LiveQuestion, entered: Entered) -> None:
        assert question.form and self._controls
        self._editor.clear()
        question.form.take(entered.text)
        question.is_printed = False
        if answer := question.form.answer:
            self._question = None
            self._screen.print(question.answered_here(answer), "dim")
            self._controls.send_form(question.form)
            self._screen.restart_timers()

    def _drop_question(self) -> None:
        """An answer that was half typed goes too, or it would pass for a message."""
        was_in_form = self._question and self._question.form
        was_answering, self._question = self._is_answering, None
        if was_in_form or (was_answering and self._editor.draft.strip().lower() in ANSWERS):
            self._editor.clear()

    def _end_picking(self, chosen: str | None) -> None:
        if picking := self._picking:
            self._picking = None
            self._editor.clear()
            picking[2].set_result(chosen)

    def _hang_up(self) -> None:
        self._has_ended = True
        self._has_input.set()
        self._end_picking(None)

    def _observe(self, session: str, event: events.SessionEvent) -> None:
        self._screen.observe(event, session)
        if isinstance(event, events.ApprovalEvent):
            self._drop_question()
            is_typing = bool(self._editor.draft) or self._display.input.has_unread
            self._question = LiveQuestion(event.approval, behind_draft=is_typing)
            self._display.repaint()
        elif isinstance(event, events.DecidedEvent) and (question := self._question):
            if question.approval.id == event.approval:
                self._screen.print(question.ended_elsewhere(event.answer), "dim")
                self._drop_question()
                self._screen.restart_timers()
        elif isinstance(event, _MOVES_THE_METER) and len(self._requests) < 2:
            self._request(self._read_meter)
        self._display.redraw()

    def _compose(self) -> Frame:
        width, height = self._display.width, self._display.height
        menu = self._editor.menu.lines(width, min(_MENU_ROWS, max(height // 3, 1)))
        room = max(height - self._editor.most_rows(height) - len(menu) - 2, 1)
        above = self._screen.under_way()
        if question := self._question:
            if not (self._editor.draft or self._display.input.has_unread):
                question.behind_draft = False
            if not question.is_printed and len(question.lines(width)) > room:
                self._display.print(question.body(width))
                question.is_printed, self._screen.printed_diff = True, diff_in(question.approval)
            above += question.lines(width)
        elif self._picking:
            above += [Text(), clipped(Text(self._picking[0], "bold"), width)]
        else:
            above += [Text(), self._screen.status()] if self._stop else [Text()]
        self._meter.mode = self._wanted_mode or self._meter.mode
        return Frame(above[-room:], [*menu, self._meter.line(width)])

    async def _tick(self) -> None:
        while True:
            if not self._question:  # Nothing moves then, and it may wait for a day.
                self._display.redraw()
            await asyncio.sleep(_TICK_SECONDS)

    def _next_mode(self) -> None:
        mode = self._wanted_mode = mode_after(self._wanted_mode or self._meter.mode)

        async def send() -> None:
            try:
                if mode == self._wanted_mode:  # Or the key has been pressed again.
                    await self._chat.set_mode(mode)
            finally:
                if mode == self._wanted_mode:
                    self._wanted_mode = None
                    await self._read_meter()

        self._request(send)

    async def _read_meter(self) -> None:
        with suppress(BylineError, OSError):  # The next message will meet it too, and report it.
            self._meter = await read_meter(self._chat)
        self._display.redraw()

    def _request(self, work: Callable[[], Awaitable[object]]) -> None:
        """In the background, after those before it."""

        async def run() -> None:
            async with self._in_order:
                try:
                    await work()
                except (BylineError, OSError) as error:
                    self._screen.print(describe(error), "red")

        self._requests.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._requests.discard)

    async def _finish_requests(self) -> None:
        await asyncio.gather(*self._requests)
