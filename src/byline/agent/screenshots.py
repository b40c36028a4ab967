"""Which screenshots, and frames of a call, a model is no longer sent. No I/O.

Leaving one out changes the history, which costs the provider's prompt cache from there on. So they
go in batches. Receipts work out their pictures by this rule, so its numbers are a storage format.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from byline.agent.details import ScreenAction
from byline.agent.entries import AssistantMessage, Compaction, Entry, ToolFinished, UserMessage
from byline.agent.projections import project
from byline.core.conversation import Text

_KEPT, _MOST = 3, 7  # Entries with screenshots: after a batch has gone, and before one goes.
_LEFT_OUT = "[The screenshot is left out, since there are newer ones.]"
_FRAME_LEFT_OUT = "[A picture that the user showed is left out, since there are newer ones.]"


class Dropped(NamedTuple):
    """The entries that lose their screenshots or frames."""

    positions: list[int]
    since: int  # The length of the transcript when the latest batch went.


def dropped(entries: Sequence[Entry]) -> Dropped:
    """A screenshot stays until a model has replied to it, however many came with it."""
    return project(_Batches, entries).dropped


class _Batches:
    def __init__(self) -> None:
        self.dropped = Dropped([], 0)
        self._sent: list[int] = []
        self._unanswered = 0

    def add(self, position: int, entry: Entry) -> None:
        if type(entry) is AssistantMessage:
            self._unanswered = 0
        elif type(entry) is Compaction:
            self._sent = [it for it in self._sent if it >= entry.kept]
        elif count(entry):
            (sent := self._sent).append(position)
            self._unanswered += 1
            if len(sent) > _MOST and (batch := sent[: -max(_KEPT, self._unanswered)]):
                self.dropped = Dropped(self.dropped.positions + batch, position + 1)
                del sent[: len(batch)]


def count(entry: Entry) -> int:
    """Of its pictures that may be dropped. One that the user attached always stays."""
    if type(entry) is ToolFinished and type(entry.details) is ScreenAction:
        return len(entry.result.images)
    return len(entry.shown) if type(entry) is ToolFinished or type(entry) is UserMessage else 0


def without_screenshots(entry: ToolFinished | UserMessage) -> ToolFinished | UserMessage:
    if isinstance(entry, UserMessage):
        parts = (*entry.message.parts[: -2 * len(entry.shown)], Text(f"\n{_FRAME_LEFT_OUT}"))
        return replace(entry, message=replace(entry.message, parts=parts), shown=())
    text = f"{entry.result.text}\n{_FRAME_LEFT_OUT if entry.shown else _LEFT_OUT}".lstrip("\n")
    return replace(entry, result=replace(entry.result, text=text, images=()))
