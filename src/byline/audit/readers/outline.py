"""What one record of an unknown format says of itself."""

import hashlib
import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from byline.audit.readers.guesses import DEEPEST, Guesses, Role
from byline.audit.response import label
from byline.llm.providers.wire import Json, text

_PARENTS = ("parent", "parent_id", "parentId", "parentID")
_ANSWERS = ("response", "completion", "reply")
_TURNS = re.compile(
    r"(^|\.)(messages|turns|events|history|steps|entries|items|transcript|mapping)$"
)
_SESSIONS = re.compile(r"(session|conversation|thread|subagent)s?(\.\*)?$")
_FILED_SESSIONS = ("sessions", "conversations", "threads", "subagents")
_ID = re.compile(r"[!-~]{1,120}")


class Fact(NamedTuple):
    """A value in a record, and the path at which it was found."""

    value: Any
    path: str


@dataclass
class Outline:
    """A record's role, the facts that it states, and the records nested in it."""

    role: Role | None = None
    facts: dict[str, Fact] = field(default_factory=dict)  # Of each field, the nearest.
    children: list[tuple[str, list[Any]]] = field(default_factory=list)  # Lists, by their paths.
    plain: list[str] = field(default_factory=list)  # The facts that rest on a bare id or parent.


def outline(record: Json, path: str, guesses: Guesses) -> Outline:
    found = _survey(record, path, guesses)
    if found.role in (None, Role.ANSWER) and any(isinstance(record.get(k), dict) for k in _ANSWERS):
        found.role = Role.ANSWER  # One call. Any messages beside it are the history that was sent.
    elif _SESSIONS.search(path) or any(_TURNS.search(inner) for inner, _ in found.children):
        found.role = Role.SESSION
    if found.role is Role.SESSION:  # Only there is a plain id or parent a session's.
        for name, keys in (("session", ("id", "uuid")), ("parent", _PARENTS)):
            key = next((key for key in keys if label(record.get(key))), None)
            if key and name not in guesses.mapped:
                fact = Fact(_sound(name, record[key]), f"{path}.{key}".lstrip("."))
                if found.facts.setdefault(name, fact) is fact:
                    found.plain.append(name)
    return found


def has_turns(found: Outline) -> bool:
    """Whether it holds a list of records under a name such as `messages`."""
    return any(
        _TURNS.search(path) and any(isinstance(item, dict) for item in items)
        for path, items in found.children
    )


def _survey(record: Json, path: str, guesses: Guesses) -> Outline:
    found = Outline()
    waiting = deque([(record, path, False)])
    while waiting:
        holder, above, is_quoted = waiting.popleft()
        for key, value in holder.items():
            inner, meaning = guesses.meaning(above, key)
            if not isinstance(value, dict | list):
                if meaning == "model" or not is_quoted:  # A request names its model.
                    _note(found, meaning, Fact(value, inner), guesses)
            elif is_quoted or inner.count(".") >= DEEPEST:
                continue
            elif isinstance(value, list):
                if meaning != "quoting":
                    found.children.append((inner, value))
            elif holder is not record and above.endswith(_FILED_SESSIONS):
                found.children.append((f"{above}.*", [{"id": key} | value]))
            elif inner.endswith("*"):  # One of several records, filed under their ids.
                found.children.append((inner, [value]))
            else:
                waiting.append((value, inner, meaning == "quoting"))
    return found


def _note(found: Outline, meaning: str | None, fact: Fact, guesses: Guesses) -> None:
    if meaning == "role":
        found.role = found.role or guesses.role(fact.value)
    elif meaning and (sound := _sound(meaning, fact.value)) is not None:
        found.facts.setdefault(meaning, Fact(sound, fact.path))


def _sound(name: str, value: Any) -> Any:
    """The value as that field would have it. No report may show what could be conversation."""
    if name == "time":
        return value if isinstance(value, int | float) or text(value)[:4].isdigit() else None
    if name == "model":
        said = text(value)
        is_name = said.isascii() and len(said) <= 120 and said.count(" ") <= 3 and "\n" not in said
        return said if said and is_name else None
    if name not in ("session", "parent", "id") or not (written := label(value)):
        return None
    return written if _ID.fullmatch(written) else hashlib.sha256(written.encode()).hexdigest()[:12]
