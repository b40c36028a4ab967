"""A rough count of a request's tokens, without a tokenizer."""

from collections.abc import Iterable

import msgspec

from byline.core.conversation import Document, Image, Message, Request, Text, ToolCall, ToolResult

BYTES_PER_TOKEN = 3.5  # So it errs on the high side for prose, and callers stay within bounds.
_TOKENS_PER_IMAGE = 1600
_PDF_BYTES_PER_TOKEN = 30
_TOKENS_PER_MESSAGE = 4
# Twice the usual figure, since a message that would have fitted must not be refused on a guess.
_MOST_BYTES_PER_TOKEN = 7
ASSUMED_CONTEXT = 2**20  # For a model whose own is not known. Few have more.


def estimate(request: Request) -> int:
    size = _bytes(request.system) + (
        len(msgspec.json.encode(request.tools)) if request.tools else 0
    )
    tokens = _TOKENS_PER_MESSAGE * len(request.messages)
    for message in request.messages:
        for part in message.parts:
            size += _bytes(
                part.name + part.arguments
                if isinstance(part, ToolCall)
                else getattr(part, "text", "")
            )
            for file in part.files if isinstance(part, ToolResult) else (part,):
                if isinstance(file, Document):
                    tokens += max(_TOKENS_PER_IMAGE, len(file.data) // _PDF_BYTES_PER_TOKEN)
                elif isinstance(file, Image):
                    tokens += _TOKENS_PER_IMAGE
    return tokens + round(size / BYTES_PER_TOKEN)


def oversized(messages: Iterable[Message], context: int | None) -> int | None:
    """The bytes of text in a user's message that by itself is far beyond `context`, if one is.

    A long history is left to the provider, which may shorten it. So are files, whose size says
    little about their tokens.
    """
    most = (context or ASSUMED_CONTEXT) * _MOST_BYTES_PER_TOKEN
    for message in messages:
        if message.role != "user":
            continue
        size = 0
        for part in message.parts:
            if type(part) is Text or type(part) is ToolResult:
                size += _bytes(part.text)
        if size > most:
            return size
    return None


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
