"""Adding a server to mcp.json and taking one out, with every other byte kept. No I/O."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from byline.agent.mcp import dialects
from byline.core.system.files import decode_text, split_mark

_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf'{_COMMENT}|("(?:[^"\\]|\\.)*"|[{{}}\[\],:]|[^\s{{}}\[\],:"/]+)', re.DOTALL)


@dataclass
class _Value:
    """Where a JSON value lies. In an object, it is taken to begin at its key."""

    key: str
    start: int
    opening: int  # Just after its first token.
    end: int
    comma: int | None = None  # The one that follows it.
    members: list["_Value"] = field(default_factory=list)
    is_object: bool = False

    def table(self, key: str) -> "_Value | None":
        return next((it for it in self.members[::-1] if it.key == key and it.is_object), None)


def with_server(data: bytes, name: str, entry: dict[str, Any]) -> bytes:
    """`entry` is in Claude Desktop's form, and is written in the file's own."""
    has_servers = bool(dialects.read(data)[0])
    text = decode_text(data)
    if not any(_tokens(text)):
        text += "\n{}\n" if text.strip() else "{}\n"
    whole = _parse(text)
    if tables := _tables(whole):
        table = next((it for it in tables if it.members), tables[0])
        text = _inserted(text, table, name, _for_opencode(entry) if table.key == "mcp" else entry)
    elif has_servers:
        text = _inserted(text, whole, name, entry)
    else:
        text = _inserted(text, whole, "mcpServers", {name: entry})
    return _encoded(text, data)


def without_server(data: bytes, name: str) -> bytes:
    while name in dialects.read(data)[0]:  # It may be in several tables.
        text = decode_text(data)
        whole = _parse(text)
        tables = [*_tables(whole), *filter(None, [whole.table("mcp")]), whole]
        table, member = next((t, it) for t in tables for it in t.members if it.key == name)
        data = _encoded(_removed(text, table, member), data)
    return data


def _tables(whole: _Value) -> list[_Value]:
    """Those that hold servers, the one that wins a clash first."""
    inner = whole.table("mcp")
    owners = [whole, inner] if inner else [whole]
    found = [it for owner in owners for key in dialects.TABLES[::-1] if (it := owner.table(key))]
    return found or owners[1:]


def _for_opencode(entry: dict[str, Any]) -> dict[str, Any]:
    if "command" in entry:
        return {"type": "local", "command": [entry["command"], *entry.get("args", [])]}
    return entry | {"type": "remote"} if entry["type"] == "http" else entry


def _inserted(text: str, table: _Value, key: str, value: Any) -> str:
    """As the table's first member, which leaves the others' commas and comments alone."""
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := re.search(r'(?m)^([ \t]+)"', text)) else "  "
    line = text[text.rfind("\n", 0, table.opening) + 1 : table.opening]
    outer = newline + line[: len(line) - len(line.lstrip())]
    member = f"\n{json.dumps(key)}: {json.dumps(value, indent=step, ensure_ascii=False)}"
    member = member.replace("\n", outer + step) + ("," if table.members else "")
    rest = re.compile(r"[ \t]*(//[^\r\n]*)?(?=[\r\n])").match(text, table.opening)
    at = rest.end() if rest else table.opening
    if not rest:
        member += outer + (step if table.members else "")
    return text[:at] + member + text[at:]


def _removed(text: str, table: _Value, member: _Value) -> str:
    start, end, comma = member.start, member.end, member.comma
    if comma is None and len(table.members) > 1:
        comma = table.members[-2].comma
    if comma is not None:
        text = text[:comma] + text[comma + 1 :]
        if comma < start:
            start, end = start - 1, end - 1
    if re.compile(r"[ \t]*[\r\n]").match(text, end):  # Its lines go with it.
        start = len(re.sub(r"\r?\n[ \t]*\Z", "", text[:start]))
    return text[:start] + text[end:]


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (it for it in _TOKEN.finditer(text) if it[1])


def _parse(text: str) -> _Value:
    """Of text that is known to be valid."""
    stack = [_Value("", 0, 0, 0)]
    key: re.Match[str] | None = None
    for token in _tokens(text):
        word, parent = token[1], stack[-1]
        if word in ("}", "]"):
            stack.pop().end = token.end()
        elif word == ",":
            parent.members[-1].comma = token.start()
        elif parent.is_object and not key:
            key = token
        elif word != ":":
            name = json.loads(key[1]) if key else ""
            value = _Value(name, (key or token).start(), token.end(), token.end())
            value.is_object, key = word == "{", None
            parent.members.append(value)
            if word in ("{", "["):
                stack.append(value)
    return stack[0].members[0]


def _encoded(text: str, like: bytes) -> bytes:
    mark, encoding = split_mark(like)
    return mark + text.encode(encoding)
