"""Filling in a connector's form in the terminal, a field at a time. No I/O."""

from contextlib import suppress

from byline.core.conversation.approval import Answer, Approval, FieldValue
from byline.core.conversation.forms import FormField, fields_of
from byline.core.text import quotation, visible
from byline.interfaces.cli.conversations.question import answer_in
from byline.interfaces.cli.terminal.entered import Entered

_BOOLEANS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


class FormEntry:
    """Asks for each field, and then whether to send them. Nothing typed here reaches the agent."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval
        self.values: dict[str, FieldValue] = {}
        self.answer: Answer | None = None  # Once it is over.
        self._fields, self._at, self._was_wrong = fields_of(approval), 0, False

    @property
    def text(self) -> str:
        server = visible(self.approval.subject)
        if not (field := self._field):
            given = [it for it in self._fields if it.name in self.values]
            lines = "\n".join(f"{it.title}: {_shown(self.values[it.name])}" for it in given)
            return f"Your answers for {server}:\n{quotation(lines or '(none)')}"
        choices = [f"{number}. {it.title}" for number, it in enumerate(field.choices, 1)]
        default = "" if field.default is None else f"Default: {_shown(field.default)}"
        words = "\n".join(filter(None, (field.title, field.description, *choices, default)))
        return f"{server} asks ({self._at + 1} of {len(self._fields)}):\n{quotation(words)}"

    @property
    def prompt(self) -> str:
        if not (field := self._field):
            return "Send them? [y] yes, [e] enter them again, [N] no:"
        words = f"{'That does not fit. ' * self._was_wrong}Type {field.expected()}"
        if field.type == "array":
            words += ", with commas between"
        if field.default is not None:
            return f"{words}, or Enter for the default:"
        return f"{words}:" if field.required else f"{words}, or Enter to leave it out:"

    def take(self, text: str) -> None:
        if not (field := self._field):
            if text.lower() == "e":
                self.values, self._at = {}, 0
            else:
                self.answer = answer_in(text, self.approval)
            return
        value = _parsed(field, text) if text else field.default
        self._was_wrong = not field.accepts(value) and bool(text or field.required)
        if not self._was_wrong:
            self._at += 1
            if value is not None:
                self.values[field.name] = value

    @property
    def _field(self) -> FormField | None:
        return self._fields[self._at] if self._at < len(self._fields) else None


def form_begun_by(entered: Entered, asked: Approval) -> FormEntry | None:
    is_yes = not entered.is_paste and answer_in(entered.text, asked) != "no"
    return FormEntry(asked) if is_yes and fields_of(asked) else None


def _parsed(field: FormField, text: str) -> FieldValue | None:
    if field.type == "string":
        return _choice(field, text)
    if field.type == "array":
        return list(
            dict.fromkeys(_choice(field, it.strip()) for it in text.split(",") if it.strip())
        )
    if field.type == "boolean":
        return _BOOLEANS.get(text.lower())
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return None


def _choice(field: FormField, text: str) -> str:
    """By its title, its value or its number, in that order."""
    named = {str(number): it.value for number, it in enumerate(field.choices, 1)}
    named |= {it.value.lower(): it.value for it in field.choices}
    named |= {it.title.lower(): it.value for it in field.choices}
    return named.get(text.lower(), text)


def _shown(value: FieldValue) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else str(value)
