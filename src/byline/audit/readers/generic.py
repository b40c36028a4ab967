"""Any other transcript. A response is a record that the model wrote, wherever it is nested.

What a record does not say of itself comes from the objects round it, and then from earlier records.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from byline.audit.log import Log
from byline.audit.notes import Notes
from byline.audit.readers.generic_marks import MarkCollector
from byline.audit.readers.guesses import DEEPEST, Guesses, Role
from byline.audit.readers.outline import Fact, Outline, outline
from byline.audit.response import Response, claiming, label
from byline.llm.providers.wire import Json

Facts = dict[str, Fact]


def read(log: Log, guesses: Guesses) -> Iterator[Response]:
    finder = ResponseFinder(guesses, log.notes)

    def responses() -> Iterator[Response]:
        for line, record in log.objects():
            yield from finder.feed(line, record)
        yield from finder.flush()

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
        self._line = 0

    def feed(self, line: int, record: Json, path: str = "") -> Iterator[Response]:
        self._line = line
        yield from self._visit(record, path, {}, 0)

    def flush(self) -> Iterator[Response]:
        if self._open:
            yield self._open
        self._open = None

    def _visit(self, record: Json, path: str, outer: Facts, depth: int) -> Iterator[Response]:
        own = outline(record, path, self._guesses)
        if own.role is Role.RESULT:  # A tool may name a model or a session of its own.
            yield from self.flush()
            return
        if own.role is Role.SESSION and "session" in outer:
            around = outer["session"]
            if own.facts.get("session", around).value != around.value:  # One session in another.
                own.facts.setdefault("parent", around)
        facts = self._completed({k: fact for k, fact in outer.items() if k != "id"} | own.facts)
        if own.role is Role.USER:
            yield from self.flush()
        elif found := self._as_response(record, path, own):
            yield from self._add(record, facts, found, is_part=own.role is Role.PART)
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
        self, record: Json, facts: Facts, found: MarkCollector, is_part: bool
    ) -> Iterator[Response]:
        """Some formats give a response's reasoning, text and calls a record each."""
        for name, path in {*found.taken, *((name, fact.path) for name, fact in facts.items())}:
            self._notes.taken[name][path] += 1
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
        belongs = is_part or self._has_only_parts or (last and last.id and last.id == new.id)
        if last and belongs and (last.session, last.claims) == (new.session, new.claims):
            last.marks.absorb(new.marks)
            last.id = last.id or new.id
            self._has_only_parts &= is_part
        else:
            yield from self.flush()
            self._open, self._has_only_parts = new, is_part
