"""Telling a paste from typing, in a terminal that does not bracket pastes.

Keys that come faster than anyone types are held until there is a pause. If they make several
lines, they are one paste, and their line ends are not Enter.
"""

import re
import select
import time
from typing import TextIO

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

_FASTER_THAN_TYPING = 0.01
_SLOW_LINK_SECONDS = 0.5  # Over a slow link, the rest of a paste can come this much later.
_LINE_ENDS = (Keys.ControlM, Keys.ControlJ)
# A line end (but not Alt-Enter) or a tab with more text after it, or text and two line ends.
_PASTE = re.compile(r"(?<!\x1b)[\n\t]\s*[^\x00-\x20\x7f]|[^\x00-\x20]\n\n")

# Shift-Enter, in the terminals that can tell it from Enter.
ANSI_SEQUENCES["\x1b[13;2u"] = ANSI_SEQUENCES["\x1b[27;2;13~"] = (Keys.Escape, Keys.ControlM)


class PasteAwareInput(Vt100Input):
    """The application calls `flush_keys` once input has paused."""

    def __init__(self, stdin: TextIO) -> None:
        super().__init__(stdin)
        self._held: list[KeyPress] = []
        self._last_read = self._last_paste = float("-inf")

    @property
    def has_unread(self) -> bool:
        return bool(self._held) or self._is_ready()

    def read_keys(self) -> list[KeyPress]:
        keys, now = super().read_keys(), time.monotonic()
        is_quick = len(keys) > 1 or now - self._last_read < _FASTER_THAN_TYPING
        self._last_read = now
        self._held += keys
        if is_quick or any(press.key in _LINE_ENDS for press in self._held):
            return []
        return self._release()

    def flush_keys(self) -> list[KeyPress]:
        if self._is_ready():  # It was this process that paused.
            return []
        self._held += super().flush_keys()
        return self._release()

    def _release(self) -> list[KeyPress]:
        keys, self._held = self._held, []
        if len(keys) < 2 or any(press.key == Keys.BracketedPaste for press in keys):
            if keys:
                self._last_paste = float("-inf")
            return keys
        text = "".join(press.data for press in keys).replace("\r\n", "\n").replace("\r", "\n")
        goes_on = self._last_read - self._last_paste < _SLOW_LINK_SECONDS and "\n" in text
        if goes_on or _PASTE.search(text):
            self._last_paste = self._last_read
            return [KeyPress(Keys.BracketedPaste, text)]
        if keys[-1].key == Keys.ControlJ:  # Enter, if it was typed before the editor was there.
            keys = keys[: -2 if keys[-2].key == Keys.ControlM else -1]
            keys.append(KeyPress(Keys.ControlM, "\r"))
        return keys

    def _is_ready(self) -> bool:
        return not self.closed and bool(select.select([self.fileno()], [], [], 0)[0])
