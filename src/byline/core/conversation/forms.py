"""A form that a connector asks the user to fill in, and the check of their answers. No I/O."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from byline.core.conversation.approval import Approval, ApprovalDecision, FieldValue
from byline.core.errors import BylineError, UsageError
from byline.core.text import visible

KIND = "connector_question"  # Its details have `fields`, which is empty if there is no form.

_MOST_FIELDS = 100
_FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "email": ("an email address", re.compile(r"[^@\s]+@[^@\s]+").fullmatch),
    "uri": (
        "an address, such as https://example.com",
        re.compile(r"[A-Za-z][\w+.-]*:\S+").fullmatch,
    ),
    "date": ("a date, such as 2030-01-31", lambda it: date.fromisoformat(it).isoformat() == it),
    "date-time": (
        "a time with its zone, such as 2030-01-31T09:00:00Z",
        lambda it: (
            re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", it) and datetime.fromisoformat(it).tzinfo
        ),
    ),
}
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "string": ("text", (str,)),
    "number": ("a number", (int, float)),
    "integer": ("a whole number", (int,)),
    "boolean": ("yes or no", (bool,)),
    "array": ("any of the choices", (list,)),
}
_BOUNDS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}


class Choice(Struct, frozen=True):
    value: str
    title: str


class FormField(Struct, frozen=True):
    """One field. A string with `choices` is one of them, and an array is several."""

    name: str
    title: str
    type: Literal["string", "number", "integer", "boolean", "array"]
    description: str = ""
    required: bool = False
    choices: tuple[Choice, ...] = ()
    format: str = ""
    minimum: float | None = None  # Of a number, a text's length or an array's.
    maximum: float | None = None
    default: FieldValue | None = None

    def expected(self) -> str:
        """What it takes, in Byline's words."""
        words = (_FORMATS.get(self.format) or _TYPES[self.type])[0]
        if self.choices and self.type == "string":
            return "one of the choices"
        unit = " characters" if self.type == "string" else ""
        bounds = (("at least", self.minimum), ("at most", self.maximum))
        return ", ".join([words, *(f"{w} {it:.15g}{unit}" for w, it in bounds if it is not None)])

    def accepts(self, value: object) -> bool:
        if type(value) not in _TYPES[self.type][1]:
            return False
        if self.choices:
            allowed = [it.value for it in self.choices]
            if any(it not in allowed for it in (value if isinstance(value, list) else [value])):
                return False
        size: Any = len(value) if isinstance(value, str | list) else value
        if isinstance(size, float) and not math.isfinite(size):
            return False
        if (self.minimum is not None and size < self.minimum) or (
            self.maximum is not None and size > self.maximum
        ):
            return False
        try:
            return self.format not in _FORMATS or bool(_FORMATS[self.format][1](str(value)))
        except ValueError:
            return False


def fields_in(schema: Mapping[str, Any]) -> tuple[FormField, ...]:
    """From the flat JSON Schema that MCP allows a form."""
    try:
        properties = msgspec.convert(schema.get("properties") or {}, dict[str, dict[str, Any]])
        required = msgspec.convert(schema.get("required") or [], list[str])
        if len(properties) > _MOST_FIELDS:
            raise BylineError(f"A form may have {_MOST_FIELDS} fields at most.")
        return tuple(_field(name, it, name in required) for name, it in properties.items())
    except (msgspec.ValidationError, TypeError, KeyError, AttributeError):
        raise BylineError("A form may hold only text, numbers, booleans and choices.") from None


def fields_of(approval: Approval) -> tuple[FormField, ...]:
    if approval.kind != KIND:
        return ()
    return msgspec.convert(approval.details["fields"], tuple[FormField, ...])


def check_decision(approval: Approval, decision: ApprovalDecision) -> None:
    if approval.kind == KIND and decision.allows and decision.by in ("editor", "voice", "channel"):
        raise UsageError("A connector's question is answered in the terminal or on the page.")
    _check(fields_of(approval) if decision.allows else (), decision.values or {})


def _check(fields: Sequence[FormField], values: Mapping[str, FieldValue]) -> None:
    if unknown := values.keys() - {it.name for it in fields}:
        raise UsageError(f"This answer takes no value for {min(unknown)[:100]!r}.")
    for it in fields:
        if it.name not in values and it.required:
            raise UsageError(f"“{visible(it.title)}” must be filled in.")
        if it.name in values and not it.accepts(values[it.name]):
            raise UsageError(f"“{visible(it.title)}” must be {it.expected()}.")


def _field(name: str, schema: dict[str, Any], required: bool) -> FormField:
    # Pydantic writes an optional field as a union with null.
    if len(real := [it for it in schema.get("anyOf", ()) if it.get("type") != "null"]) == 1:
        schema = real[0] | {key: it for key, it in schema.items() if key != "anyOf"}
    kind = schema.get("type", "string")
    options = schema["items"] if kind == "array" else schema
    values = options.get("enum", [])
    titles = dict(zip(values, options.get("enumNames") or (), strict=False))
    choices = [{"value": it, "title": titles.get(it, it)} for it in values] or [
        {"value": it["const"], "title": it.get("title", it["const"])}
        for it in options.get("oneOf") or options.get("anyOf") or ()
    ]
    least, most = _BOUNDS.get(kind, ("minimum", "maximum"))
    fields = {
        "name": name,
        "title": schema.get("title") or name,
        "type": kind,
        "description": schema.get("description") or "",
        "required": required,
        "choices": choices,
        "format": schema.get("format", "") if kind == "string" else "",
        "minimum": schema.get(least),
        "maximum": schema.get(most),
    }
    field = msgspec.convert(fields, FormField)
    default = schema.get("default")
    return msgspec.structs.replace(field, default=default) if field.accepts(default) else field
