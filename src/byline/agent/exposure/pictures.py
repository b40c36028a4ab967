"""The pictures that one call's model saw. No I/O."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from byline.agent import history, transcript
from byline.agent.blobs import digest_of
from byline.agent.details import ScreenAction
from byline.agent.entries import Entry, SystemPrompt, ToolFinished, UserMessage
from byline.core.conversation import Image, Message, Receipt
from byline.core.conversation.receipt import UNSEEN_IMAGES


class SentPicture(Struct, frozen=True):
    """An image in a request. Its bytes are at /api/sessions/ID/blobs/DIGEST."""

    digest: str
    media_type: str
    position: int  # Of its entry in the transcript,
    part: int  # and of itself among that message's parts or that result's images.
    caption: str  # It may quote a page.


def sent_with(call: Receipt, entries: Sequence[Entry]) -> list[SentPicture]:
    """`entries` is the transcript as it was at the call, whose request is made again from it."""
    is_blind = any(change.startswith(UNSEEN_IMAGES) for change in call.changes)
    if is_blind or call.status == "refused" or call.purpose == "summary":
        return []
    if not transcript.last(SystemPrompt, entries):
        return []
    request, _, places = history.placed(entries)
    return [
        SentPicture(digest_of(image), image.media_type, place, part, _caption(entries[place], part))
        for place, message in zip(places, request.messages, strict=True)
        for part, image in _images(message)
    ]


def position_of(call: Receipt, entries: Sequence[Entry]) -> int | None:
    """How long the transcript was at the call. Early receipts do not say."""
    cited = (n for n, it in enumerate(entries) if getattr(it, "receipt", None) == call.id)
    return call.position or next(cited, None)


def _images(message: Message) -> Iterator[tuple[int, Image]]:
    for result in message.results:
        yield from enumerate(result.images)
    if message.role == "user":
        yield from ((n, it) for n, it in enumerate(message.parts) if isinstance(it, Image))


def _caption(entry: Entry, part: int) -> str:
    if isinstance(entry, UserMessage) and part in entry.frames:
        return f"Your {entry.frames[part]}"
    if not isinstance(entry, ToolFinished):
        return "Attached by you"
    if entry.shown:
        return f"Your {entry.shown[part]}, when the agent looked"
    if isinstance(entry.details, ScreenAction):
        return entry.details.in_words
    return ", ".join(entry.sources.files) or "Returned by a tool"
