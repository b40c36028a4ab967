"""The Markdown of memory: headings, paragraphs and list items, some tagged with a session."""

import re
from collections.abc import Iterator
from datetime import date
from urllib.parse import quote, unquote

_BULLET = r"[ \t]*(?:[-*+•]|\d+[.)])\s+"
_HEADING = re.compile(r" {0,3}#{1,6}\s")
_TAG = re.compile(r"<!--\s*session:\s*(\S+?)\s*-->")
_MORE = "[Older notes are left out here. Search memory for them.]"


def blocks(text: str) -> list[str]:
    """Headings, items, paragraphs and blank lines, which join up to `text` again."""
    found: list[list[str]] = []
    ended = True
    for line in re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text):
        alone = not line.strip() or bool(_HEADING.match(line))
        if ended or alone or is_item(line):
            found.append([])
        found[-1].append(line)
        ended = alone or "-->" in line  # What follows a tag is the user's, not the session's.
    return ["".join(lines) for lines in found]


def is_item(block: str) -> bool:
    return bool(re.match(_BULLET, block))


def item(text: str, session: str, today: date) -> str:
    return f"- {today.isoformat()}: {escaped(text)} <!-- session: {quote(session, safe='')} -->"


def escaped(text: str) -> str:
    """`text` on one line, with nothing that could open or close a tag."""
    line = " ".join(re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())
    return line.replace("<!--", "&lt;!--").replace("-->", "--&gt;")


def writers(block: str) -> set[str]:
    return set(map(unquote, _TAG.findall(block)))


def normalized(block: str) -> str:
    """What an item says, for comparing: without its bullet, date, tag, case or full stop."""
    said = re.sub(rf"^(?:{_BULLET})?(?:\d{{4}}-\d\d-\d\d:\s)?", "", escaped(_TAG.sub("", block)))
    return said.casefold().rstrip(".")


def passages(text: str) -> Iterator[str]:
    heading = ""
    for block in blocks(text):
        line = " ".join(_TAG.sub("", block).split())
        if _HEADING.match(block):
            heading = line.strip("# ")
        elif line := re.sub(f"^{_BULLET}", "", line):
            yield f"{heading}: {line}" if heading else line


def left_out(text: str, shown: str) -> list[str]:
    """The notes of `text` that its digest lacks."""
    if not shown.startswith(_MORE):
        return []
    kept = {normalized(it) for it in blocks(shown.removeprefix(_MORE))}
    return [
        _TAG.sub("", it).strip() for it in blocks(text) if it.strip() and normalized(it) not in kept
    ]


def digest(text: str, budget: int) -> str:
    """`text` without tags, in `budget` bytes. The oldest notes, at the start, are dropped."""
    bare = [_TAG.sub("", block).rstrip() + "\n" for block in blocks(text)]
    if len((whole := "".join(bare).strip()).encode()) <= budget:
        return whole
    bytes_left = most = budget - len(_MORE) - 1
    kept = []
    for block in reversed(bare):
        if (size := len(block.encode())) > most:
            continue  # One huge paragraph should not cost all that came before it.
        bytes_left -= size
        if bytes_left < 0:
            break
        kept.append(block)
    return f"{_MORE}\n{''.join(reversed(kept))}".strip() if most >= 0 else ""
