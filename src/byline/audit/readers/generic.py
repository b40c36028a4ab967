"""Any other transcript. A response is a record that the model wrote, wherever it is nested.

What a record does not say of itself comes from the objects round it, and then from earlier records.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from byline.audit.log import Log
from byline.audit.notes import NOT_UNDERSTOOD, Notes
from byline.audit.readers.generic_marks import MarkCollector
from byline.audit.readers.guesses import DEEPEST, Guesses, Role
from byline.audit.readers.outline import Fact, Outline, has_turns, outline
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.providers.wire import Json

Facts = dict[str, Fact]


def read(log: Log, guesses: Guesses, is_last_resort: bool = False) -> Iterator[Response]:
    """As a last resort, it follows a reader that knew the format and found the session empty."""
    finder = ResponseFinder(guesses, log.notes)

    def responses() -> Iterator[Response]:
        for line, record in log.objects():
            yield from finder.feed(line, record)
        yield from finder.flush()
        if not is_last_resort and finder.has_missed(log.has_log_name):
            log.notes.skip(log.name, NOT_UNDERSTOOD)

    for response in responses():
        landmark = next(iter(response.marks.call_ids), response.id or response.claimed)
        response.line = log.line_of(landmark, response.line)
        yield response


class ResponseFinder:
    """Finds the model responses among the records of an unknown format."""

    def __init__(self, guesses: Guesses, notes: Notes) -> None:
        self._guesses, self._notes = guesses, notes
        self._session: Facts = {}  # The latest that a record named.
        self._known: dict[Any, Facts] = defaultdict(dict)  # Each session's parent and model.
        self._open: Response | None = None  # Later records may add to it.
        self._has_only_parts = False
        self._has_spoken = False  # Its latest record said that it was the model's.
        self._is_answered = False  # A tool has run since the open response.
        self._events: set[str | None] = set()  # Ids of records that are not sessions.
        self._line = 0
        self._has_records = self._has_talk = self._was_asked = self._has_found = False

    def has_missed(self, is_named_as_log: bool = False) -> bool:
        """Whether no response was found in what looks like a log."""
        looks_so = self._has_talk or (is_named_as_log and self._has_records)
        return looks_so and not self._has_found

    def feed(self, line: int, record: Json, path: str = "") -> Iterator[Response]:
        self._line, self._has_records = line, True
        yield from self._visit(record, path, {}, 0)
        if not path and (own := label(record.get("id"))) and own not in self._known:
            self._events.add(own)

    def flush(self) -> Iterator[Response]:
        if response := self._open:
            if len(response.id or "") >= RANDOM_ID:
                response.key = hash((response.id, str(response.time), *response.marks.call_ids))
                response.repeats = True
            yield response
        self._open, self._is_answered = None, False

    def _visit(self, record: Json, path: str, outer: Facts, depth: int) -> Iterator[Response]:
        own = outline(record, path, self._guesses)
        is_asked = own.role is Role.USER  # One question alone in a file is no conversation.
        self._has_talk |= self._was_asked or has_turns(own)
        self._was_asked |= is_asked
        if own.role is Role.RESULT:  # A tool may name a model or a session of its own.
            self._is_answered = True
            return
        if "parent" in own.plain and own.facts["parent"].value in self._events:
            for name in own.plain:  # An event about the session, which points to the one before.
                del own.facts[name]
        if own.role is Role.SESSION and "session" in outer:
            around = outer["session"]
            if own.facts.get("session", around).value != around.value:  # One session in another.
                own.facts.setdefault("parent", around)
        facts = self._completed({k: fact for k, fact in outer.items() if k != "id"} | own.facts)
        if is_asked:
            yield from self.flush()
        elif found := self._as_response(record, path, own):
            yield from self._add(record, facts, found, own.role)
        elif depth < DEEPEST:
            for inner, items in own.children:
                for item in (item for item in items if isinstance(item, dict)):
                    yield from self._visit(item, inner, facts, depth + 1)
                yield from self.flush()

    def _as_response(self, record: Json, path: str, own: Outline) -> MarkCollector | None:
        """Its marks, if it is a response. Settings name models too, but have no text or tokens."""
        if own.role is Role.SESSION or not (own.role or "model" in own.facts):
            return None
        found = MarkCollector(self._guesses)
        found.take(record, path)
        speaks = own.role and (found.has_content or "role" in self._guesses.mapped)
        return found if speaks or found.taken or found.counts_tokens else None

    def _completed(self, facts: Facts) -> Facts:
        if "session" in facts:
            self._session = {"session": facts["session"]}
        known = self._known[self._session["session"].value if self._session else None]
        known |= {name: facts[name] for name in ("parent", "model") if name in facts}
        return facts | self._session | known

    def _add(
        self, record: Json, facts: Facts, found: MarkCollector, role: Role | None
    ) -> Iterator[Response]:
        """Some formats give a response's reasoning, text and calls a record each."""
        for name, path in {*found.taken, *((name, fact.path) for name, fact in facts.items())}:
            self._notes.taken[name][path] += 1
        self._has_found, is_part = True, role in (Role.PART, Role.DELTA)
        value = {name: fact.value for name, fact in facts.items()}
        own_id = value.get("id") or next(iter(found.marks.ids), label(record.get("id")))
        new = Response(
            self._line,
            value.get("session"),
            None if is_part else label(own_id),
            claiming(value.get("model")),
            found.marks,
            value.get("time"),
            value.get("parent"),
            "parent" in value,
        )
        last = self._open
        is_alike = last and (last.session, last.claims) == (new.session, new.claims)
        if last and is_alike and self._belongs(last, new, role):
            new.marks.call_ids = [c for c in new.marks.call_ids if c not in last.marks.call_ids]
            last.marks.absorb(new.marks)
            last.id = last.id or new.id
            self._has_only_parts &= is_part
        else:
            yield from self.flush()
            self._open, self._has_only_parts = new, is_part
        self._has_spoken = role is not None

    def _belongs(self, last: Response, new: Response, role: Role | None) -> bool:
        calls = new.marks.call_ids
        if role is not Role.ANSWER and calls and set(calls) <= set(last.marks.call_ids):
            return role is None or not self._is_answered or len(calls[0]) >= RANDOM_ID
        if last.id and last.id == new.id:
            return not self._is_answered or len(last.id) >= RANDOM_ID
        if role is None and not calls and self._has_spoken and not last.marks.fields:
            return bool(new.marks.fields) or self._has_only_parts  # Its token counts.
        return not self._is_answered and (role in (Role.PART, Role.DELTA) or self._has_only_parts)
