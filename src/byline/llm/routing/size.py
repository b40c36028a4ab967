"""A rough count of a request's tokens, without a tokenizer."""

import msgspec

from byline.core.conversation import Document, Image, Request, ToolCall, ToolResult

BYTES_PER_TOKEN = 3.5  # So it errs on the high side for prose, and callers stay within bounds.
_TOKENS_PER_IMAGE = 1600
_PDF_BYTES_PER_TOKEN = 30
_TOKENS_PER_MESSAGE = 4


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


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
