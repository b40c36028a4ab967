"""A page's bytes as text, and its HTML as Markdown."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

LONGEST_HTML = 2_000_000  # Characters. The conversion takes seconds for each million.
_HTML = ("text/html", "application/xhtml+xml")
_TEXT = re.compile(
    r"text/.*|.*[/+](json|xml|yaml)|application/(x-)?(javascript|ndjson|sh|toml|yaml)"
)
_NEEDS_SCRIPTS = "[The page has no text of its own. Its scripts may add some, but none was run.]"
_MOST_SCRIPTS = 5
_DROPPED_TAGS = {
    "script",
    "style",
    "template",
    "noscript",
    "svg",
    "canvas",
    "iframe",
    "object",
    "title",
}


def text(data: bytes, media_type: str, charset: str | None, url: str) -> str | None:
    if media_type in _HTML:
        declared = charset or EncodingDetector.find_declared_encoding(data, is_html=True)
        html = _decode(data, declared)
        cut = "\n\n[The rest of the page was left out.]" if len(html) > LONGEST_HTML else ""
        return _markdown(html[:LONGEST_HTML], url) + cut
    return _decode(data, charset) if _TEXT.fullmatch(media_type) else None


def _decode(data: bytes, charset: str | None) -> str:
    data, marked = EncodingDetector.strip_byte_order_mark(data)
    if (charset or "").lower() in ("iso-8859-1", "latin1"):
        charset = "cp1252"  # As browsers read it.
    with suppress(LookupError, ValueError):
        # Some of Python's codecs, such as utf-7, can make surrogates, which cannot be stored.
        return (
            data.decode(marked or charset or "utf-8", "replace").encode(errors="replace").decode()
        )
    return data.decode(errors="replace")


def _markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(f"<html>{html}", "html.parser")  # Bare text would draw a warning.
    title = soup.title.get_text(" ", strip=True) if soup.title else ""
    if base := soup.find("base", href=True):
        url = _absolute(url, str(base["href"])) or url
    scripts = [str(tag.get("src", "")) for tag in soup.find_all("script")]
    for tag in soup.find_all(True):
        if tag.name in _DROPPED_TAGS or tag.has_attr("hidden"):
            tag.extract()
        for name in {"href", "src"} & tag.attrs.keys():
            tag[name] = _absolute(url, str(tag[name]))
    converter = MarkdownConverter(heading_style="ATX", bullets="-", escape_underscores=False)
    try:
        body: str = converter.convert_soup(soup).strip()
    except (RecursionError, ValueError):  # Tags that are never closed can nest thousands deep.
        body = soup.get_text("\n", strip=True)
    if scripts and not body:
        addresses = [_absolute(url, it) for it in scripts if it]
        listed = [f"Script: {it}" for it in addresses if it][:_MOST_SCRIPTS]
        body = "\n".join([_NEEDS_SCRIPTS, *listed])
    return f"# {title}\n\n{body}" if title and not body.startswith("# ") else body


def _absolute(base: str, link: str) -> str:
    """Empty for what cannot be followed, such as a script or an image given inline."""
    with suppress(ValueError):
        if (url := urljoin(base, link.strip())).startswith(("http:", "https:", "mailto:")):
            return url
    return ""
