"""A unified diff as coloured lines, with the words that changed picked out."""

import re
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from rich.text import Text

from byline.interfaces.cli.terminal.styled import plain

_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_LONGEST_COMPARED = 400


def diff_lines(diff: str) -> list[Text]:
    """The hunks of one file's diff. The caller names the file."""
    rows = diff.rstrip("\n").split("\n") if diff else []
    start = next((number for number, row in enumerate(rows) if row.startswith("@@")), 0)
    lines = [plain(row.removesuffix("\r"), _STYLES.get(row[:1], "")) for row in rows[start:]]
    runs = [(sign, list(run)) for sign, run in groupby(lines, lambda line: line.plain[:1])]
    for (sign, old), (next_sign, new) in pairwise(runs):
        if (sign, next_sign) == ("-", "+") and len(old) == len(new):
            for pair in zip(old, new, strict=True):
                _mark_changed_words(*pair)
    return lines


def file_heading(path: str, added: int, removed: int) -> Text:
    return Text.assemble(plain(path, "bold"), (f" +{added}", "green"), (f" -{removed}", "red"))


def _mark_changed_words(old: Text, new: Text) -> None:
    if max(len(old), len(new)) > _LONGEST_COMPARED:
        return
    before, after = (re.findall(r"\w+|\W", line.plain[1:]) for line in (old, new))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < 0.5:
        return
    for change, *span in matcher.get_opcodes():
        if change != "equal":
            for line, words, (start, end) in ((old, before, span[:2]), (new, after, span[2:])):
                line.stylize("reverse", *(1 + len("".join(words[:it])) for it in (start, end)))
