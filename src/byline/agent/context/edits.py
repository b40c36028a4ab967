"""Replacing text in a file, so that its encoding, mark and line ends are kept. No I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from byline.agent.context import near_text, text_files
from byline.agent.context.documents import notebooks
from byline.agent.context.text_files import Decoded
from byline.core.errors import BylineError

_LINE_END = re.compile(r"\r\n|\r(?!\n)|(?<!\r)\n")  # A CRLF is never taken for two.
_CONVERT = "Convert the file to UTF-8 first, if the user agrees."


class TextEdit(NamedTuple):
    """One replacement."""

    old: str
    new: str
    everywhere: bool = False


class Mismatch(BylineError):
    """`old` is missing or ambiguous. The message may quote the file."""


def apply_edits(data: bytes, edits: Sequence[TextEdit], is_notebook: bool = False) -> bytes:
    """Each edit applies to what the one before it left. Raises unless all of them do."""
    decoded = text_files.decode(data)
    if not all(edit.old for edit in edits):
        raise BylineError("`old` is empty. Give the text to replace, or use write.")
    if all(edit.old == edit.new for edit in edits):
        raise BylineError("`old` and `new` are the same, so nothing would change.")
    if not _round_trips(decoded, data):
        raise BylineError(
            f"The file was read as {decoded.encoding}, and saving it so would change bytes "
            f"that you did not edit. {_CONVERT}"
        )
    if is_notebook and (notebook := notebooks.EditableNotebook.of(decoded.text)):
        return _encoded(decoded, notebook.with_sources(_replaced(notebook.sources, edits)))
    return _encoded(decoded, _replaced(decoded.text, edits))


def _replaced(original: str, edits: Sequence[TextEdit]) -> str:
    text = original
    for number, edit in enumerate(edits, 1):
        result, found = _replace(text, edit)
        if not found or (found > 1 and not edit.everywhere):
            which = f"Edit {number} of {len(edits)} failed, so none was made. "
            raise Mismatch((which if len(edits) > 1 else "") + _why(original, edit, found))
        text = result
    return text


def _pattern(old: str) -> re.Pattern[str]:
    # The model was shown plain newlines, whatever the file has.
    return re.compile(f"(?:{_LINE_END.pattern})".join(map(re.escape, _LINE_END.split(old))))


def _replace(text: str, edit: TextEdit) -> tuple[str, int]:
    first_end = _LINE_END.search(text)

    def with_file_line_ends(match: re.Match[str]) -> str:
        nearest = (first_end and _LINE_END.search(text, match.start())) or first_end
        return _LINE_END.sub(nearest[0] if nearest else "\n", edit.new)

    if not _LINE_END.search(edit.new):
        return _pattern(edit.old).subn(lambda _: edit.new, text)
    return _pattern(edit.old).subn(with_file_line_ends, text)


def _why(original: str, edit: TextEdit, found: int) -> str:
    """Line numbers are those of the file as it still is."""
    text = text_files.sendable(text_files.with_newlines(original.replace("\0", "")))
    old, new = text_files.with_newlines(edit.old), text_files.with_newlines(edit.new)
    if text.count(old) != found and "\ufffd" not in old:
        return (
            f"`old` is in the file {text.count(old)} times, but {found} times after the edits "
            "before it. Each applies to what the one before it left."
        )
    if found:
        return (
            f"`old` is in the file {found} times. Give more of the text around it, or set `all`."
            f"\n{near_text.occurrences(text, old)}"
        )
    reason = "`old` is not in the file."
    if len(new.strip()) > 20 and new in text:
        reason += " `new` is, so the edit may have been made already."
    nearest = near_text.nearest(text, old)
    return f"{reason} {nearest or 'Read the file, and copy the text exactly.'}"


def _round_trips(decoded: Decoded, data: bytes) -> bool:
    try:
        return decoded.encode(decoded.text) == data
    except UnicodeEncodeError:
        return False


def _encoded(decoded: Decoded, text: str) -> bytes:
    unfamiliar = sorted(it for it in set(text) - set(decoded.text) if not it.isascii())
    # Some codecs write a look-alike in place of a character that they lack.
    for character in unfamiliar:
        if character.encode(decoded.encoding, "replace").decode(decoded.encoding) != character:
            raise BylineError(
                f"`new` has {character!r}, which the file's encoding, {decoded.encoding}, lacks. "
                "Use another character, or convert the file to UTF-8 if the user agrees."
            )
    data = decoded.encode(text)
    # Those that the file already has are written as it has them, even if the guess is wrong.
    if unfamiliar and decoded.is_guess and not _reads_as(data, text):
        raise BylineError(
            f"The file's encoding is in doubt. It was read as {decoded.encoding}, but would be "
            f"read otherwise after this edit. {_CONVERT}"
        )
    return data


def _reads_as(data: bytes, text: str) -> bool:
    try:
        return text_files.decode(data).text == text
    except BylineError:
        return False
