"""The editor in which a message is typed, and its keys."""

from collections.abc import Callable, Sequence
from typing import Protocol

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import BufferControl, Dimension, HSplit, Window
from prompt_toolkit.widgets import SearchToolbar

from byline.interfaces.cli.terminal.entered import Entered, Pastes
from byline.interfaces.cli.terminal.menu import Menu
from byline.interfaces.cli.terminal.suggestion import Suggestion

_MOST_ROWS = 10


class EditorOwner(Protocol):
    """Whoever gives the keys their meaning."""

    @property
    def prompt(self) -> str: ...

    @property
    def wants_one_line(self) -> bool: ...

    def suggest(self, before_cursor: str) -> Sequence[Suggestion]: ...

    def on_enter(self) -> None: ...

    def on_escape(self) -> None: ...

    def on_interrupt(self) -> None: ...

    def on_end_of_input(self) -> None: ...

    def on_emptied(self) -> None: ...


class Editor:
    """A draft of any number of lines, with history and a menu of completions."""

    def __init__(self, owner: EditorOwner, history: History) -> None:
        self._owner, self._history, self._pastes = owner, history, Pastes()
        self.menu = Menu()
        self._buffer = Buffer(
            history=history,
            on_text_changed=self._changed,
            on_cursor_position_changed=self._close_menu,
        )
        search = SearchToolbar(ignore_case=True, backward_search_prompt="search> ")
        self.window = Window(
            BufferControl(self._buffer, search_buffer_control=search.control, preview_search=True),
            height=lambda: Dimension(min=1, max=self.most_rows(get_app().output.get_size().rows)),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=self._prefix,
        )
        self.container = HSplit([self.window, search])
        self.bindings = KeyBindings()
        self._bind_keys()

    @property
    def draft(self) -> str:
        return self._buffer.text

    @property
    def entered(self) -> Entered:
        return self._pastes.entered(self.draft)

    @staticmethod
    def most_rows(terminal_rows: int) -> int:
        return max(1, min(_MOST_ROWS, terminal_rows // 4))

    def clear(self, remember: bool = False) -> None:
        entered = self.entered
        # Recalled, a paste would count as typed, and so could be a command.
        is_safe = not (entered.is_paste and entered.text.lstrip().startswith("/"))
        is_new = self._history.get_strings()[-1:] != [entered.text]
        if remember and entered.text and is_safe and is_new:
            self._history.append_string(entered.text)
        self._buffer.reset()
        self._pastes = Pastes()
        self._changed(self._buffer)

    def open_menu(self) -> None:
        self.menu = Menu(self._owner.suggest(self._buffer.document.text_before_cursor))

    def bind(
        self, *keys: str, to: Callable[[], object], when: Callable[[], object] = lambda: True
    ) -> None:
        """Of the bindings that apply to a key, the latest wins."""

        def handle(_: KeyPressEvent) -> None:
            to()

        applies = has_focus(self._buffer) & Condition(lambda: bool(when()))
        # Alt-X comes as Esc and X together, so an Esc with nothing after it need not wait.
        is_alone = Condition(lambda: not get_app().key_processor.input_queue)
        self.bindings.add(*keys, filter=applies, eager=keys == ("escape",) and is_alone)(handle)

    def _bind_keys(self) -> None:
        owner, bind, is_editing = self._owner, self.bind, has_focus(self._buffer)
        self.bindings.add(Keys.Any, filter=is_editing, save_before=_starts_typing)(self._type)
        self.bindings.add(Keys.BracketedPaste, filter=is_editing)(self._paste)
        bind("backspace", to=self._backspace)
        bind("enter", to=self._enter)
        bind("escape", "enter", to=self._new_line)
        bind("c-j", to=self._new_line)
        bind("c-j", to=owner.on_enter, when=lambda: owner.wants_one_line)
        bind("tab", to=self._complete)
        bind("up", to=lambda: self.menu.move(-1), when=lambda: self.menu.chosen)
        bind("down", to=lambda: self.menu.move(1), when=lambda: self.menu.chosen)
        bind("escape", to=self._escape)
        bind("c-c", to=owner.on_interrupt)
        bind("c-d", to=owner.on_end_of_input, when=lambda: not self.draft)
        bind("c-z", to=lambda: get_app().suspend_to_background())

    def _prefix(self, line: int, fold: int) -> StyleAndTextTuples:
        prompt = self._owner.prompt
        return [("bold", " " * len(prompt) if line or fold else prompt)]

    def _type(self, event: KeyPressEvent) -> None:
        if not isinstance(event.key_sequence[0].key, Keys):
            if not self.draft:
                self._pastes.note_typing_afresh()
            self._buffer.insert_text(event.data)
            self.open_menu()

    def _backspace(self) -> None:
        self._buffer.delete_before_cursor()
        self.open_menu()

    def _paste(self, event: KeyPressEvent) -> None:
        before = self._buffer.document.text_before_cursor
        self._buffer.insert_text(self._pastes.add(event.data, before))
        if self._owner.wants_one_line:
            self.open_menu()

    def _new_line(self) -> None:
        self._buffer.insert_text("\n")

    def _enter(self) -> None:
        if self._owner.wants_one_line:
            self._owner.on_enter()
        elif self.menu.was_moved:
            self._complete()
        elif self._buffer.document.char_before_cursor == "\\" and self.entered.typed.endswith("\\"):
            self._buffer.delete_before_cursor()
            self._new_line()
        else:
            self._owner.on_enter()

    def _complete(self) -> None:
        if not self.menu.chosen:
            self.open_menu()
        if (chosen := self.menu.chosen) and not self._owner.wants_one_line:
            self._buffer.delete_before_cursor(chosen.replaces)
            self._buffer.insert_text(chosen.text)
            self.open_menu()

    def _escape(self) -> None:
        if self.menu.chosen and not self._owner.wants_one_line:
            self.menu = Menu()
        else:
            self._owner.on_escape()

    def _changed(self, buffer: Buffer) -> None:
        self.menu = Menu()
        if not buffer.text:
            self._owner.on_emptied()

    def _close_menu(self, _: Buffer) -> None:
        self.menu = Menu()


def _starts_typing(event: KeyPressEvent) -> bool:
    """So that undo takes back a run of typing, not a letter."""
    return not event.is_repeat
