"""Decoding a user's text file, and showing it in pages."""

import re
from typing import NamedTuple

from byline.core.errors import BylineError
from byline.core.system.files import split_mark

_INVALID_BYTE = "[\udc80-\udcff]"  # A byte that is not UTF-8, carried through an edit as it was.
_SAMPLE_BYTES = 200_000
_NEAR_TIE = 0.9


class Decoded(NamedTuple):
    """A file's text, and what is needed to make its bytes again."""

    mark: bytes
    encoding: str
    text: str

    @property
    def is_guess(self) -> bool:
        return not self.mark and self.encoding != "utf-8"

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding, "surrogateescape")


def lines_of(text: str) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds and U+2028, as no editor or `grep -n` does.
    lines = with_newlines(text).split("\n")
    return lines if lines[-1] else lines[:-1]


def page(data: bytes, offset: int, limit: int, budget: int) -> str:
    """Up to `limit` lines from line `offset`, within `budget` bytes, and how to get the rest."""
    decoded = decode(data)
    lines = lines_of(sendable(decoded.text))
    if not lines:
        return "[The file is empty.]"
    if offset > len(lines):
        raise BylineError(f"The file has only {len(lines)} lines.")
    shown: list[str] = []
    for line in lines[offset - 1 : offset - 1 + limit]:
        encoded = line.encode()
        if len(encoded) > budget:
            if not shown:
                start = encoded[:budget].decode(errors="ignore")
                shown.append(
                    f"{start}\n[Line {offset} is cut short here. Use bash for the rest of it.]"
                )
            break
        shown.append(line)
        budget -= len(encoded) + 1
    if (last := offset + len(shown) - 1) < len(lines):
        shown.append(f"[Lines {offset} to {last} of {len(lines)}. Read on with offset {last + 1}.]")
    if decoded.is_guess:
        shown.append(
            f"[The file is not UTF-8. It was read as {decoded.encoding}, which is a guess.]"
        )
    return "\n".join(shown)


def plain(data: bytes) -> str:
    """The text as a model is shown it: with plain newlines, and no byte that cannot be sent."""
    return sendable(with_newlines(decode(data).text))


def clipped(text: str, budget: int) -> str:
    """The first `budget` bytes of `text`, and a note if there was more."""
    encoded = text.encode()
    if len(encoded) <= budget:
        return text
    start = encoded[:budget].decode(errors="ignore")
    return f"{start}\n[Cut short here, after {budget:,} bytes.]"


def excerpt(text: str, start: int, length: int) -> str:
    """A slice of `text`, with an ellipsis at each end that was cut."""
    before = "…" if start > 0 else ""
    after = "…" if start + length < len(text) else ""
    return before + text[start : start + length] + after


def decode(data: bytes) -> Decoded:
    mark, marked = split_mark(data)
    if encoding := marked if mark or _is_utf8(data) else _detect(data):
        errors = "replace" if encoding.startswith("utf-16") else "surrogateescape"
        try:
            text = data[len(mark) :].decode(encoding, errors)
        except UnicodeDecodeError:
            text = data[len(mark) :].decode(encoding, "replace")
        if "\0" not in text:
            return Decoded(mark, encoding, text)
    raise BylineError("This is not a text file. Use bash to look into it.")


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def sendable(text: str) -> str:
    return text if text.isascii() else re.sub(_INVALID_BYTE, "\ufffd", text)


def _is_utf8(data: bytes) -> bool:
    """A stray byte does not make it something else, though chardet would have it so."""
    if b"\0" in data:
        return False
    text = data.decode(errors="replace")
    invalid = text.count("\ufffd") - data.count("\ufffd".encode())
    return not invalid or len(text) - len(text.encode("ascii", "ignore")) >= 3 * invalid


def _detect(data: bytes) -> str | None:
    """None for a file that is not text."""
    import chardet

    sample = data
    if b"\0" not in data:  # Rows of plain ASCII would drown the few that tell.
        sample = b"\n".join(line for line in data.split(b"\n") if not line.isascii())
    guesses = chardet.detect_all(
        sample[:_SAMPLE_BYTES],
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    # A few accents fit several code pages equally, and the Western one is by far the commonest.
    close = [it for it in guesses if it["confidence"] >= _NEAR_TIE * guesses[0]["confidence"]]
    return "cp1252" if any(it["encoding"] == "cp1252" for it in close) else guesses[0]["encoding"]
