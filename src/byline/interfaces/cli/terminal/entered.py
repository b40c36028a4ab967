"""What the user entered, and which of it was pasted. No I/O."""

import re
from dataclasses import dataclass

from byline.core.text import plural

_MOST_SHOWN_LINES = 8
_MOST_SHOWN_CHARACTERS = 1000


@dataclass(frozen=True)
class Entered:
    """One message, command or answer."""

    text: str
    typed: str = ""  # The part in which `@file` counts, which is none of a paste.
    is_paste: bool = False  # If so it is a message, whatever it looks like.


class Pastes:
    """The pastes in a draft. A long one is stood in for by a short label."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}  # By what the draft shows.
        self._is_paste = False

    def note_typing_afresh(self) -> None:
        """The pastes were deleted. They are kept all the same, since undo can bring them back."""
        self._is_paste = False

    def add(self, text: str, before: str) -> str:
        """Returns what to put into the draft, after `before`."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        # After a typed command it is an argument, such as a file dragged in after /attach.
        self._is_paste |= not re.match(r"/[A-Za-z]+\s", before)
        lines, shown = len(text.splitlines()), text
        if lines > _MOST_SHOWN_LINES or len(text) > _MOST_SHOWN_CHARACTERS:
            size = plural(lines, "line") if lines > 1 else f"{len(text):,} characters"
            shown = f"[paste {len(self._texts) + 1}: {size}]"
        is_file_name = lines == 1 and shown == text and before.endswith(("@", '@"'))
        # Only what would mean something if it were typed need be told apart.
        if shown != text or text.endswith("\\") or ("@" in text and not is_file_name):
            self._texts[shown] = text
        return shown

    def entered(self, draft: str) -> Entered:
        text = typed = draft
        if self._texts:
            pasted = re.compile("|".join(map(re.escape, sorted(self._texts, key=len)[::-1])))
            text, typed = pasted.sub(lambda it: self._texts[it[0]], draft), pasted.sub(" ", draft)
        # The first line of pasted code keeps its indentation.
        text = text.rstrip().lstrip("\n") if self._is_paste else text.strip()
        return Entered(text.encode(errors="replace").decode(), typed, self._is_paste)
