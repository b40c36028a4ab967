"""A rough count of a request's tokens, without a tokenizer."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from byline.core.conversation import Document, Image, Message, Request, Text, ToolCall, ToolResult
from byline.core.conversation.prefixes import fold

BYTES_PER_TOKEN = 3.5  # So it errs on the high side for prose, and callers stay within bounds.
_TOKENS_PER_IMAGE = 1600
_PDF_BYTES_PER_TOKEN = 30
_TOKENS_PER_MESSAGE = 4
# Twice the usual figure, since a message that would have fitted must not be refused on a guess.
_MOST_BYTES_PER_TOKEN = 7
ASSUMED_CONTEXT = 2**20  # For a model whose own is not known. Few have more.


class Tally(Struct, frozen=True):
    """The sizes of some messages."""

    text_bytes: int = 0
    other_tokens: int = 0
    has_images: bool = False
    has_documents: bool = False
    largest_from_user: int = 0  # In bytes of text.


def tally(messages: Sequence[Message]) -> Tally:
    return fold("tally", messages, Tally(), _tally)


def _tally(before: Tally, messages: Sequence[Message]) -> Tally:
    size, tokens, has_images, has_documents, largest = astuple(before)
    for message in messages:
        said = 0
        for part in message.parts:
            if type(part) is Text or type(part) is ToolResult:
                said += _bytes(part.text)
            elif type(part) is ToolCall:
                size += _bytes(part.name + part.arguments)
            else:
                size += _bytes(getattr(part, "text", ""))
            for file in part.files if type(part) is ToolResult else (part,):
                if type(file) is Document:
                    tokens += max(_TOKENS_PER_IMAGE, len(file.data) // _PDF_BYTES_PER_TOKEN)
                    has_documents = True
                elif type(file) is Image:
                    tokens, has_images = tokens + _TOKENS_PER_IMAGE, True
        size += said
        if said > largest and message.role == "user":
            largest = said
    return Tally(
        size, tokens + _TOKENS_PER_MESSAGE * len(messages), has_images, has_documents, largest
    )


def estimate(request: Request, counted: Tally | None = None) -> int:
    """`counted` is the tally of its messages, for a caller that has it."""
    counted = counted or tally(request.messages)
    tools = len(msgspec.json.encode(request.tools)) if request.tools else 0
    size = _bytes(request.system) + tools + counted.text_bytes
    return counted.other_tokens + round(size / BYTES_PER_TOKEN)


def oversized(messages: Sequence[Message], context: int | None) -> int | None:
    """The bytes of text in a user's message that by itself is far beyond `context`, if one is.

    A long history is left to the provider, which may shorten it. So are files, whose size says
    little about their tokens.
    """
    most = (context or ASSUMED_CONTEXT) * _MOST_BYTES_PER_TOKEN
    largest = tally(messages).largest_from_user
    return largest if largest > most else None


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
