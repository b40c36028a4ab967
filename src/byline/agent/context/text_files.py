"""Showing and editing a user's text file. An edit keeps its encoding, mark and line ends."""

import re

from byline.core.errors import BylineError
from byline.core.system.files import split_mark

_LINE_END = r"\r\n|\r(?!\n)|(?<!\r)\n"  # A CRLF is never taken for two.
_INVALID_BYTE = "[\udc80-\udcff]"  # A byte that is not UTF-8, carried through an edit as it was.
# Latin-1 can hold any byte, so an edit never damages the rest of a file in some other encoding.
_GUESSES = ("cp1252", "latin-1")


def lines_of(text: str) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds and U+2028, as no editor or `grep -n` does.
    lines = _with_newlines(text).split("\n")
    return lines if lines[-1] else lines[:-1]


def page(data: bytes, offset: int, limit: int, budget: int) -> str:
    """Up to `limit` lines from line `offset`, within `budget` bytes, and how to get the rest."""
    _, encoding, text = decode(data)
    lines = lines_of(_sendable(text))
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
    if encoding in _GUESSES:
        shown.append(f"[The file is not UTF-8. It was read as {encoding}, which is a guess.]")
    return "\n".join(shown)


def edited(data: bytes, old: str, new: str, everywhere: bool) -> bytes:
    mark, encoding, text = decode(data)
    if not old:
        raise BylineError("`old` is empty. Give the text to replace, or use write.")
    # The model was shown plain newlines, whatever the file has.
    pattern = f"(?:{_LINE_END})".join(map(re.escape, re.split(_LINE_END, old)))
    line_end = re.compile(_LINE_END)

    def with_file_line_ends(match: re.Match[str]) -> str:
        nearest = line_end.search(text, match.start()) or line_end.search(text)
        return line_end.sub(nearest[0] if nearest else "\n", new)

    result, found = re.subn(pattern, with_file_line_ends, text)
    if not found:
        raise BylineError("`old` is not in the file. Read the file, and copy the text exactly.")
    if found > 1 and not everywhere:
        raise BylineError(f"`old` is in the file {found} times. Give more of the text around it.")
    try:
        return mark + result.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        raise BylineError(
            f"`new` has characters that the file's encoding, {encoding}, lacks."
        ) from None


def plain(data: bytes) -> str:
    """The text as a model is shown it: with plain newlines, and no byte that cannot be sent."""
    return _sendable(_with_newlines(decode(data)[2]))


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


def decode(data: bytes) -> tuple[bytes, str, str]:
    """The byte order mark, the encoding and the text, from which `data` can be made again."""
    mark, marked = split_mark(data)
    is_known = mark or data.isascii() or _is_mostly_utf8(data)
    for encoding in [marked] if is_known else _GUESSES:
        try:
            text = data[len(mark) :].decode(
                encoding, "surrogateescape" if encoding == "utf-8" else "strict"
            )
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return mark, encoding, text
    raise BylineError("This is not a text file. Use bash to look into it.")


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _sendable(text: str) -> str:
    return text if text.isascii() else re.sub(_INVALID_BYTE, "\ufffd", text)


def _is_mostly_utf8(data: bytes) -> bool:
    text = data.decode(errors="surrogateescape")
    invalid = len(re.findall(_INVALID_BYTE, text))
    return not invalid or len(re.findall(r"[^\x00-\x7f]", text)) >= 2 * invalid
