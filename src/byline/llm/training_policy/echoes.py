"""Finding echoes: text that may not be trained on, repeated in a file, summary or quotation."""

import re
from collections.abc import Iterator

from byline.core.conversation import Document, Message, Reasoning, Text, ToolCall, ToolResult

_RUN = 8  # Words. Fewer could be in any text by chance.
# Words alone, so that quotes, JSON's escapes, wrapping and numbered lines make no difference.
_ESCAPE = re.compile(r"\\+(?:u[0-9a-f]{4}|[nrt])")
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W\d][^\W\u3040-\u9fff\uac00-\ud7af]*")


def pieces(message: Message) -> set[str]:
    return {piece for text in _texts(message) for piece in pieces_of(text)}


def every_other_piece(message: Message) -> set[str]:
    """Half of the pieces, which still cover every word. They are enough to store."""
    runs = ([*pieces_of(text)] for text in _texts(message))
    return {piece for each in runs for piece in (*each[::2], *each[-1:])}


def pieces_of(text: str) -> Iterator[str]:
    words = _WORD.findall(_ESCAPE.sub(_unescaped, text).lower())
    for run in zip(*(words[start:] for start in range(_RUN)), strict=False):
        if len({*run}) > 3:  # A word that is said over and over is nobody's writing.
            yield " ".join(run)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[0].lstrip("\\")[1:]
    return chr(int(code, 16)) if code else " "


def _texts(message: Message) -> Iterator[str]:
    for part in message.parts:
        match part:
            case Text() | ToolResult() | Reasoning():
                yield part.text
            case ToolCall():
                # Each value by itself, and without the names, which every model writes alike.
                yield from re.split(r'"\w+"\s*:', part.arguments)
            case Document() if part.wording:
                yield part.wording
