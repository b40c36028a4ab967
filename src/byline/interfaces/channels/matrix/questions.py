"""Buttons, as numbered words to type.

Reactions and the link from a reply to its question travel in the clear, so a homeserver could
forge one or point any "yes" at any question. The number is inside the encrypted text.
It has a Q before it, since "Buy 2" could be meant as a message.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from byline.interfaces.channels.adapter import Button

_KEPT = 200


class Question(Struct):
    """A message with buttons."""

    message: str  # Its id in the outbox.
    number: int
    choices: dict[str, str]  # Each button's data, by the words that choose it.
    event: str | None = None

    @property
    def instructions(self) -> str:
        lines = [f"{it.capitalize()} Q{self.number}" for it in self.choices]
        return "\n".join(["To answer, send one of these, with its number:", *lines])


class Questions(Struct):
    """The newest that were asked. No number is used twice."""

    asked: list[Question] = []

    def add(self, message: str, buttons: Sequence[Button]) -> Question:
        if again := next((it for it in self.asked if it.message == message), None):
            return again
        choices = {_words(it.label): it.data for it in buttons}
        question = Question(message, self.asked[-1].number + 1 if self.asked else 1, choices)
        self.asked = [*self.asked, question][-_KEPT:]
        return question

    def answered_by(self, text: str) -> tuple[Question, str] | None:
        """The question, and the data of the button."""
        choice, _, number = _words(text).rpartition(" ")
        for question in self.asked:
            if f"q{question.number}" == number and choice in question.choices:
                return question, question.choices[choice]
        return None

    def sent_as(self, event: str | None) -> Question | None:
        return next((it for it in self.asked if event and it.event == event), None)


def _words(text: str) -> str:
    """Without the capital and the full stop that a phone adds."""
    return " ".join(re.sub(r'["“”]|[.!]\s*$', "", text).lower().split())
