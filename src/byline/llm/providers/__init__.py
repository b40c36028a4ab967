"""Pure codecs between each wire format and `conversation`.

A dialect is a package with one module for each thing that crosses the wire: `request`, `reply`
and `stream`. Each module holds the mapping for its shape, whichever way it runs.
"""

from byline.core.catalog import Dialect
from byline.llm.providers import chat, gemini, messages, responses
from byline.llm.providers.codec import Codec, Target
from byline.llm.providers.errors import decode_error
from byline.llm.providers.reader import ReplyReader

CODECS: dict[Dialect, Codec] = {
    "chat": chat.CODEC,
    "responses": responses.CODEC,
    "messages": messages.CODEC,
    "gemini": gemini.CODEC,
}

__all__ = ["CODECS", "Codec", "ReplyReader", "Target", "decode_error"]
