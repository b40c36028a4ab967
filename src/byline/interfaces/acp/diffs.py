"""From a unified diff to the protocol's, which is a text before and a text after. No I/O."""

import re
from dataclasses import dataclass

_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_NO_NEWLINE = "\\ No newline at end of file"


@dataclass
class Hunk:
    """One changed stretch of a file, with the lines around it."""

    line: int  # Where it begins in the new text.
    old: str | None  # None if the file had nothing in it.
    new: str = ""


def hunks(diff: str) -> tuple[list[Hunk], bool]:
    """With whether the diff was cut short."""
    found: list[Hunk] = []
    sign = ""
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        if header := _HEADER.match(line):
            found.append(Hunk(max(int(header[2]), 1), "" if int(header[1]) else None))
            continue
        is_ending = line == _NO_NEWLINE  # It is about the line before.
        if not found or (line.startswith("\\") and not is_ending):
            return found, True
        hunk, sign = found[-1], sign if is_ending else line[:1]
        if sign != "+" and hunk.old is not None:
            hunk.old = hunk.old[:-1] if is_ending else f"{hunk.old}{line[1:]}\n"
        if sign != "-":
            hunk.new = hunk.new[:-1] if is_ending else f"{hunk.new}{line[1:]}\n"
    return found, False
