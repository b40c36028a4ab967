"""Counting a response once, though forks, resumed sessions and copied files hold it again."""

from collections import Counter
from collections.abc import Iterator

from byline.audit.notes import REPEATED, Notes
from byline.audit.response import Response

RANDOM_ID = 20  # Characters. A shorter id can be a counter, which other sessions share.


class Repeats:
    """Decides which copy of a response counts. That is the original, whenever it is read."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._seen: dict[int, str | None] = {}  # With its session, if others may share its key.
        self._waiting: dict[int, tuple[str, str, Response]] = {}

    def originals(
        self, file: str, format: str, responses: Iterator[Response]
    ) -> Iterator[Response]:
        """A fork's copies are held back, since the parent's file may come later."""
        alike: Counter[tuple[str | None, int]] = Counter()
        for response in responses:
            if response.key is not None:
                # A session can say the same thing twice. Its copy then does so too.
                alike[response.session, response.key] += 1
                key = hash((format, response.key, alike[response.session, response.key]))
            elif response.repeats and len(response.id or "") >= RANDOM_ID:
                key = hash((response.id, response.claimed))
            else:
                yield response
                continue
            if self._is_repeat(key, file, response):
                self._notes.skip(file, REPEATED, response.line)
            elif response.inherited:
                response.sample = None  # It would keep the text in memory.
                self._waiting[key] = file, format, response
            else:
                self._seen[key] = None if response.repeats else response.session or file
                if copy := self._waiting.pop(key, None):
                    self._notes.skip(copy[0], REPEATED, copy[2].line)
                yield response

    def orphans(self) -> Iterator[tuple[str, str, Response]]:
        """The copies whose originals were in no file, each with its file and format."""
        waiting, self._waiting = self._waiting, {}
        for file, format, response in waiting.values():
            if response.origin:
                response.session, response.parent, response.subagent = response.origin, None, False
            yield file, format, response

    def _is_repeat(self, key: int, file: str, response: Response) -> bool:
        if response.inherited:
            return key in self._seen or key in self._waiting
        if key not in self._seen:
            return False
        return response.repeats or self._seen[key] in (None, response.session or file)
