"""iCalendar text as a tree of lines. A line that is not edited is written back as it was read.

`icalendar.Calendar` is not used, since one bad line fails a whole file, and it keeps every file's
time zones in one table for the process.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from byline.core.errors import BylineError
from byline.core.system.files import decode_text

_NAME = re.compile(r"[\w-]*")
_HEAD = re.compile(r'(?:[^":]|"[^"]*")*+:')
_FOLD = re.compile(rb"(?:\r\n|\r|\n)[ \t]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_TOP_LEVEL = ("VEVENT", "VTODO", "VJOURNAL", "VTIMEZONE")
_DEEPEST = 8


class Malformed(BylineError):
    """One event cannot be read. The message is a clause, and may quote the event."""


@dataclass(frozen=True)
class Line:
    """One property, unfolded. It is parsed only if it is asked about."""

    name: str
    raw: str

    @classmethod
    def of(cls, name: str, value: str, parameters: str = "") -> Self:
        return cls(name, f"{name}{parameters}:{value}")

    @classmethod
    def of_text(cls, name: str, text: str) -> Self:
        escaped = re.sub(r"([\\;,])", r"\\\1", _NOT_TEXT.sub("", text))
        return cls.of(name, escaped.replace("\n", "\\n"))

    @cached_property
    def _colon(self) -> int:
        return found.end() - 1 if (found := _HEAD.match(self.raw)) else self.raw.find(":")

    @property
    def value(self) -> str:
        return self.raw[self._colon + 1 :].strip() if self._colon > 0 else ""

    @property
    def text(self) -> str:
        return re.sub(r"\\([\\;,nN])", lambda it: "\n" if it[1] in "nN" else it[1], self.value)

    def parameter(self, name: str) -> str:
        head = self.raw[: max(self._colon, 0)]
        for key, value in re.findall(r';\s*([\w-]+)\s*=("[^"]*"|[^;]*)', head):
            if key.upper() == name:
                return str(value).strip().strip('"')
        return ""


@dataclass(eq=False)
class Component:
    """What lies between a BEGIN and its END."""

    name: str
    lines: list[Line] = field(default_factory=list)
    children: list["Component"] = field(default_factory=list)
    is_closed: bool = True

    def every(self, name: str) -> list[Line]:
        return [line for line in self.lines if line.name == name]

    def first(self, name: str) -> Line | None:
        return next((line for line in self.lines if line.name == name), None)

    def text(self, name: str) -> str:
        return line.text if (line := self.first(name)) else ""

    def parts(self, name: str) -> list["Component"]:
        return [child for child in self.children if child.name == name]

    def drop(self, *names: str) -> None:
        self.lines = [line for line in self.lines if line.name not in names]

    def put(self, line: Line) -> None:
        self.drop(line.name)
        self.lines.append(line)

    def copy(self) -> "Component":
        return Component(self.name, [*self.lines], [child.copy() for child in self.children])

    def encode(self) -> bytes:
        own = [f"BEGIN:{self.name}", *(line.raw for line in self.lines)]
        folded = b"".join(_folded(line) for line in own)
        inner = b"".join(child.encode() for child in self.children)
        return folded + inner + f"END:{self.name}\r\n".encode()


def parse(data: bytes) -> Component:
    """Several calendars in one file are read as one."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = decode_text(data, "replace").encode()
    text = decode_text(_FOLD.sub(b"", data), "replace")  # A fold may split a character's bytes.
    calendar = Component("VCALENDAR", is_closed=False)
    stack: list[Component] = []
    has_begun = False
    for raw in filter(str.strip, re.split(r"[\r\n]+", text)):
        raw = raw.lstrip("\ufeff")
        line = Line(found[0].upper() if (found := _NAME.match(raw)) else "", raw)
        name = line.value.upper() if line.name in ("BEGIN", "END") else ""
        if name == "VCALENDAR":
            has_begun, calendar.is_closed = True, line.name == "END"
            stack = [] if calendar.is_closed else [calendar]
        elif not stack:
            continue
        elif line.name == "BEGIN":
            del stack[1 if name in _TOP_LEVEL else _DEEPEST :]  # One that was left open ends here.
            stack[-1].children.append(child := Component(name, is_closed=False))
            stack.append(child)
        elif line.name != "END":
            stack[-1].lines.append(line)
        elif name in (names := [it.name for it in stack]):
            stack[names.index(name)].is_closed = True
            del stack[names.index(name) :]
    if not has_begun:
        raise Malformed("it is not an iCalendar file")
    return calendar


def _folded(line: str) -> bytes:
    """In pieces of at most 74 bytes, none of which begins within a character."""
    pieces = re.findall(rb"(?s).{1,74}(?![\x80-\xbf])", line.encode())
    return b"\r\n ".join(pieces) + b"\r\n"
