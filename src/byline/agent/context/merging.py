"""Joining two edits of one file of notes."""


def merged_notes(base: str, mine: str, theirs: str) -> str:
    """`mine`, less the lines that `theirs` removed from `base`, and with those that it added."""
    before, other = set(base.splitlines()), theirs.splitlines()
    removed = {it for it in before.difference(other) if it.strip()}
    lines = [it for it in mine.splitlines() if it not in removed]
    last_old = max((n for n, it in enumerate(other) if it in before), default=-1)
    place = 0
    for number, line in enumerate(other):
        if not line.strip():
            continue
        if line in lines:
            place = lines.index(line) + 1
        elif line not in before:
            place = len(lines) if number > last_old else place  # The newest notes come last.
            lines.insert(place, line)
            place += 1
    return "".join(f"{line}\n" for line in lines)
