"""Models' text and users' files as HTML in which nothing runs and nothing is fetched. No I/O."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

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
    "a", "blockquote", "br", "code", "em", "h2", "h3", "h4", "h5", "h6", "hr", "img", "li", "ol",
    "p", "pre", "s", "span", "strong", "table", "tbody", "td", "th", "thead", "tr", "ul",
}  # fmt: skip
_ELSEWHERE = re.compile("(?i)https?://|mailto:")
_OF_A_FILE = re.compile(r"/c/\w+/(files|raw)\?")
_MOST_MENTIONS, _LONGEST_PATH = 200, 1000


class FileLink(NamedTuple):
    """A file of the workspace, and the addresses at which it is shown."""

    name: str
    page: str
    picture: str | None


Files = Mapping[str, FileLink]  # By the words that name them.


def coloured(code: str, language: str = "", filename: str = "") -> Markup:
    longest = max(map(len, code.split("\n")))
    if len(code) <= _LONGEST_COLOURED and longest <= _LONGEST_COLOURED_LINE:
        with suppress(ClassNotFound):
            find = find_lexer_class_for_filename if filename else find_lexer_class_by_name
            if lexer := find(filename or language):
                plain = HtmlFormatter(nowrap=True, classprefix="t-")
                return Markup(pygments.highlight(code, lexer(stripnl=False), plain))
    return escape(code)


def _image(_: Any, tokens: Sequence[Token], place: int, __: Any, files: Files) -> str:
    """Only the workspace's. Loading another would send whatever its address holds to a stranger."""
    source, words = str(tokens[place].attrs["src"]), tokens[place].content or "image"
    if not (file := files.get(source)):
        address = source if _ELSEWHERE.match(source) else visible(unquote(source))
        return Markup('<span class="unloaded">{}, not loaded: {}</span>').format(words, address)
    image = Markup('<img src="{}" alt="{}">').format(file.picture, words)
    shown = image if file.picture else escape(tokens[place].content or file.name)
    return shown if _is_in_link(tokens, place) else _opening(file) + shown + Markup("</a>")


def _link(_: Any, tokens: Sequence[Token], place: int, __: Any, files: Files) -> str:
    """A model cannot link to an address of Byline's own."""
    if file := files.get(address := str(tokens[place].attrs["href"])):
        return _opening(file)
    return Markup('<a href="{}">').format(address) if _ELSEWHERE.match(address) else "<a>"


def _code(_: Any, tokens: Sequence[Token], place: int, __: Any, files: Files) -> str:
    code = Markup("<code>{}</code>").format(tokens[place].content)
    if (file := files.get(tokens[place].content)) and not _is_in_link(tokens, place):
        return _opening(file) + code + Markup("</a>")
    return code


def _opening(file: FileLink) -> Markup:
    if file.picture:
        return Markup('<a href="{}" data-picture="{}">').format(file.picture, file.name)
    return Markup('<a href="{}">').format(file.page)


def _is_in_link(tokens: Sequence[Token], place: int) -> bool:
    return tokens[place].level > 0 and next(
        (tokens[n].nesting > 0 for n in reversed(range(place)) if tokens[n].tag == "a"), False
    )


def _allowed(tag: str, attribute: str, value: str) -> str | None:
    if attribute not in ("href", "src") or _OF_A_FILE.match(value):
        return value
    return value if tag == "a" and _ELSEWHERE.match(value) else None


def _heading(_: Any, tokens: Sequence[Token], place: int, *__: Any) -> str:
    """One level down, since the page has its own title."""
    token = tokens[place]
    return f"<{'/' * (token.nesting < 0)}h{min(int(token.tag[1]) + 1, 6)}>"


def _cell(_: Any, tokens: Sequence[Token], place: int, *__: Any) -> str:
    """The page's policy allows no style attribute."""
    side = str(tokens[place].attrs.get("style", "")).rpartition(":")[2]
    return f'<{tokens[place].tag} class="{side}">'


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith("file:") or super().validateLink(url)


_parser = _Parser(
    "js-default", {"linkify": True, "highlight": lambda code, name, _: str(coloured(code, name))}
)
assert _parser.linkify is not None
_parser.linkify.set({"fuzzy_link": False})  # Or setup.py would be a site in Paraguay.
_parser.add_render_rule("th_open", _cell)
_parser.add_render_rule("td_open", _cell)
_parser.add_render_rule("image", _image)
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("code_inline", _code)
_parser.add_render_rule("heading_open", _heading)
_parser.add_render_rule("heading_close", _heading)
# The parser lets no HTML through. This is a second wall, in case it ever does.
_cleaner = nh3.Cleaner(
    tags=_TAGS,
    attribute_filter=_allowed,
    attributes={
        "a": {"href", "data-picture"},
        "img": {"src", "alt"},
        "ol": {"start"},
        **{tag: {"class"} for tag in ("span", "td", "th")},
    },
    set_tag_attribute_values={
        **{tag: {"dir": "auto"} for tag in ("blockquote", "h2", "h3", "h4", "ol", "p", "ul")},
        "a": {"target": "_blank"},
        "pre": {"tabindex": "0"},  # What scrolls must be within reach of the keyboard.
        "table": {"tabindex": "0"},
    },
    url_schemes={"http", "https", "mailto"},
)


def markdown(text: str, files: Files | None = None) -> Markup:
    return _rendered(text, tuple(files.items()) if files else ())


@lru_cache(maxsize=256)
def _rendered(text: str, files: tuple[tuple[str, FileLink], ...]) -> Markup:
    html = _cleaner.clean(_parser.render(text, dict(files)))
    # The user's own files open in this tab. Text cannot match, as its `<` has been escaped.
    return Markup(re.sub(r'(<a href="/c/[^"]*") target="_blank"', r"\1", html))


@lru_cache(maxsize=256)
def mentions(text: str) -> Mapping[str, bool]:
    """What may name a file, and whether it does so as an image: addresses, and spans of code."""
    found: dict[str, bool] = {}
    for token in (it for block in _parser.parse(text) for it in block.children or ()):
        is_code = token.type == "code_inline"
        name = (
            token.content if is_code else str(token.attrGet("src") or token.attrGet("href") or "")
        )
        if 0 < len(name) <= _LONGEST_PATH and not _ELSEWHERE.match(name):
            found[name] = found.get(name, False) or token.type == "image"
    return dict(islice(found.items(), _MOST_MENTIONS))


def named_pictures(text: str, files: Files) -> list[FileLink]:
    """Those that it links to or mentions, and does not show."""
    shown = {files.get(name) for name, is_image in mentions(text).items() if is_image}
    return [it for it in dict.fromkeys(files.values()) if it.picture and it not in shown]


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
