"""An entry of a menu. It is apart from the menu, which is slow to import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suggestion:
    """Choosing it puts `text` in place of the `replaces` characters before the cursor."""

    text: str
    label: str
    note: str = ""
    replaces: int = 0
