"""Models' text and users' files as HTML in which nothing runs and nothing is fetched. No I/O."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import nh3
import pygments
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.util import ClassNotFound

from byline.agent.context.text_files import lines_of
from byline.core import hosts
from byline.core.text import visible

# Some lexers take time that grows faster than their input.
_LONGEST_COLOURED, _LONGEST_COLOURED_LINE = 20_000, 1000
_MOST_COMPARED_LINES = 2000
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_TAGS = {
    "a", "blockquote", "br", "code", "em", "h2", "h3", "h4", "h5", "h6", "hr", "li", "ol", "p",
    "pre", "s", "span", "strong", "table", "tbody", "td", "th", "thead", "tr", "ul",
}  # fmt: skip


def coloured(code: str, language: str = "", filename: str = "") -> Markup:
    longest = max(map(len, code.split("\n")))
    if len(code) <= _LONGEST_COLOURED and longest <= _LONGEST_COLOURED_LINE:
        with suppress(ClassNotFound):
            find = find_lexer_class_for_filename if filename else find_lexer_class_by_name
            if lexer := find(filename or language):
                plain = HtmlFormatter(nowrap=True, classprefix="t-")
                return Markup(pygments.highlight(code, lexer(stripnl=False), plain))
    return escape(code)


def _image(_: Any, tokens: Sequence[Token], place: int, *__: Any) -> str:
    """Loading one would send its address, and so whatever a model put there, to a stranger."""
    source, words = tokens[place].attrs["src"], tokens[place].content or "image"
    return Markup('<span class="unloaded">{}, not loaded: {}</span>').format(words, source)


def _heading(_: Any, tokens: Sequence[Token], place: int, *__: Any) -> str:
    """One level down, since the page has its own title."""
    token = tokens[place]
    return f"<{'/' * (token.nesting < 0)}h{min(int(token.tag[1]) + 1, 6)}>"


def _cell(_: Any, tokens: Sequence[Token], place: int, *__: Any) -> str:
    """The page's policy allows no style attribute."""
    side = str(tokens[place].attrs.get("style", "")).rpartition(":")[2]
    return f'<{tokens[place].tag} class="{side}">'


_parser = MarkdownIt(
    "js-default", {"linkify": True, "highlight": lambda code, name, _: str(coloured(code, name))}
)
assert _parser.linkify is not None
_parser.linkify.set({"fuzzy_link": False})  # Or setup.py would be a site in Paraguay.
_parser.add_render_rule("th_open", _cell)
_parser.add_render_rule("td_open", _cell)
_parser.add_render_rule("image", _image)
_parser.add_render_rule("heading_open", _heading)
_parser.add_render_rule("heading_close", _heading)
# The parser lets no HTML through. This is a second wall, in case it ever does.
_cleaner = nh3.Cleaner(
    tags=_TAGS,
    attributes={"a": {"href"}, "ol": {"start"}, **{tag: {"class"} for tag in ("span", "td", "th")}},
    set_tag_attribute_values={
        **{tag: {"dir": "auto"} for tag in ("blockquote", "h2", "h3", "h4", "ol", "p", "ul")},
        "a": {"target": "_blank"},
        "pre": {"tabindex": "0"},  # What scrolls must be within reach of the keyboard.
        "table": {"tabindex": "0"},
    },
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
)


@lru_cache(maxsize=256)
def markdown(text: str) -> Markup:
    return Markup(_cleaner.clean(_parser.render(text)))


def code_spans(text: str) -> Markup:
    """For Byline's own messages, which put commands in backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def visible_lines(text: str) -> str:
    """A stranger's words, with nothing that could hide or reorder others but line breaks."""
    return "\n".join(map(visible, text.replace("\r\n", "\n").split("\n")))


def web_host(address: str) -> str:
    """Where a link to it leads, in ASCII. Empty if it must not be a link."""
    # Browsers read a backslash as a slash, and would find another host.
    if re.match("https?://", address, re.I) and "\\" not in address and address.isprintable():
        with suppress(ValueError):
            parts = urlsplit(address)
            return "" if "@" in parts.netloc else hosts.canonical(parts.hostname or "")
    return ""


def difference(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Each line with its sign: "+", "-", " ", or "@" for a gap."""
    before, after = lines_of(old), lines_of(new)
    if len(before) + len(after) > _MOST_COMPARED_LINES:
        lines = iter([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    else:
        lines = islice(difflib.unified_diff(before, after, lineterm=""), 3, None)
    return ((line[0], "…" if line[0] == "@" else line[1:]) for line in lines)


def diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """The same, for a unified diff that begins at its first "@@" line."""
    for line in diff.removesuffix("\n").split("\n"):
        if hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            yield "@", f"Line {max(int(hunk[1]), 1):,}"
        else:
            yield "@" if line[:1] == "\\" else line[:1], line[1:].removesuffix("\r")


def screen_end(output: str, most: int) -> str:
    """A command's last lines as a terminal would leave them, without their colours."""
    lines = _ESCAPE.sub("", output).rstrip().split("\n")[-most:]
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
