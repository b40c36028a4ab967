"""Counting a response once, though forks, resumed sessions and copied files hold it again."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator

from byline.audit.notes import REPEATED, Notes
from byline.audit.response import Response

RANDOM_ID = 20  # Characters. A shorter id can be a counter, which other sessions share.


class Repeats:
    """Decides which copy of a response counts. That is the original, whenever it is read."""

    def __init__(self, notes: Notes, examine: Callable[[Response], object]) -> None:
        """A copy is given to `examine` before it is held back, so that little of it is kept."""
        self._notes, self._examine = notes, examine
        self._seen: dict[int, str | None] = {}  # With its session, if others may share its key.
        self._waiting: dict[int, tuple[str, int]] = {}  # Each copy's file and line.
        self._held: list[tuple[str, str, bytes]] = []  # Each file's copies, with its format.

    def originals(
        self, file: str, format: str, responses: Iterator[Response]
    ) -> Iterator[Response]:
        """A fork's copies are held back, since the parent's file may come later."""
        copies: dict[int, Response] = {}
        try:
            yield from self._originals(file, format, responses, copies)
        finally:
            if copies:  # Pickled together, they take a fifth of the memory.
                self._held.append((file, format, pickle.dumps(copies)))

    def _originals(
        self, file: str, format: str, responses: Iterator[Response], copies: dict[int, Response]
    ) -> Iterator[Response]:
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
                self._examine(response)
                response.shrink()
                self._waiting[key], copies[key] = (file, response.line), response
            else:
                self._seen[key] = None if response.repeats else response.session or file
                if copy := self._waiting.pop(key, None):
                    self._notes.skip(copy[0], REPEATED, copy[1])
                yield response

    def orphans(self) -> Iterator[tuple[str, str, Response]]:
        """The copies whose originals were in no file, each with its file and format."""
        held, self._held = self._held, []
        for file, format, copies in held:
            for key, copy in pickle.loads(copies).items():
                if not self._waiting.pop(key, None):
                    continue
                if copy.origin:
                    copy.session, copy.parent, copy.subagent = copy.origin, None, False
                yield file, format, copy

    def _is_repeat(self, key: int, file: str, response: Response) -> bool:
        if response.inherited:
            return key in self._seen or key in self._waiting
        if key not in self._seen:
            return False
        return response.repeats or self._seen[key] in (None, response.session or file)
