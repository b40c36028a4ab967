"""Making a live check's results safe to publish. No I/O.

This process never holds the key, and providers quote parts of keys and ids in many forms. So
whatever looks like an identifier is taken out, even at the cost of a harmless one.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from byline.core import catalog
from byline.evals.live.report import CheckResult
from byline.llm.routing import Choice
from byline.llm.training_policy.redaction import Redactor

_HIDDEN = "[redacted]"
_LONGEST_MESSAGE = 400
_MOST_READ = 4000
_SHORTEST_SETTING = 3

_ESCAPES = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]P_^][^\x07\x1b]*(?:\x07|\x1b\\)?")
_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://[^\s\"'<>`]*[^\s\"'<>`.,:;)]", re.IGNORECASE)
_EMAIL = re.compile(r"[\w.%+-]+(?:@|%40)[\w.-]*\w")
_PATH = re.compile(
    r"(?<![\w/\]])(?:~?/(?!(?:v\d\w*|api|openai|inference|chat|responses|messages)\b)"
    r"|[A-Za-z]:\\|\\\\)[^\s\"'`,;)]*[^\s\"'`,;).:]"
)
_IP_ADDRESS = re.compile(
    r"\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|(?<![\w:])(?:[\da-f]{0,4}:){2,7}[\da-f]{1,4}\b", re.I
)
_DOTTED = re.compile(r"(?<![\w.-])(?:[\w-]+\.)+[a-z][\w-]+(?::\d+)?|\b[a-z][\w-]+:\d{2,5}\b", re.I)
# A field of a request, such as messages.1.content, is dotted too, and is what a bug report needs.
_FIELD_OR_FILE = re.compile(
    r"(?:messages|input|contents?|tools|tool_choice|function|thinking|reasoning|output_config"
    r"|stream_options|generation_?[cC]onfig|body|text|system)\.(?:\d[\w.]*|\w+(?:\.\d[\w.]*)?)"
    r"|config\.toml|auth\.json|llama\.cpp|proxy\.log"
)
_PUBLIC_DOMAINS = (
    "anthropic.com", "claude.com", "openai.com", "chatgpt.com", "google.com", "google.dev",
    "generativelanguage.googleapis.com", "fireworks.ai", "moonshot.ai", "deepseek.com",
    "openrouter.ai", "aka.ms", "huggingface.co",
)  # fmt: skip
_OWNER = (
    r"(?:key|token|secret|account|organi[sz]ation|org|workspace|project|team|tenant|user|consumer"
    r"|subscription|resource|customer|host)s?(?:[ _-]?(?:id|name|number))?"
)
# In each of these, the group `it` is taken out.
_IDENTIFIERS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<it>[\w-]*(?:\*{2,}|•{2,}|x{5,})[\w*•-]*|[\w-]+(?:\.{3}|…)[\w-]+)",  # A masked key.
        r"(?P<it>(?<![\w.])(?:\.{3}|…)[\w-]+|\b(?=[\w-]*[\d_-])[\w-]+(?:\.{3}|…))",  # A cut one.
        r"\b(?:end|start|beginn?)(?:s|ing)? (?:in|with):? \W?(?P<it>[\w-]+)",
        r"(?P<it>\b(?:sk|ak|pk|fw|org|proj|wrkspc|acct)[-_](?!id\b)[\w-]+|\bAIza[\w-]*)",
        rf"{_OWNER}[\"']?[:=]? ?[\"'`<(](?P<it>[^\"'`<>()\[,:]{{1,80}})[\"'`>)]",
        rf"(?:{_OWNER}|provided)[\"']?(?:: ?|=|/)(?P<it>[\w.+=-]*\w)",
        rf"\b{_OWNER} (?P<it>(?=[\w-]*[\d_-])[\w-]+)",
        r"(?<!\w)ft:[^:\s]+:(?P<it>[\w:.-]+)",  # A fine-tuned model's name has its owner's.
    )
)
_WORD = re.compile(r"[\w+=-]{8,}")


class ReportRedactor:
    """Takes out of a result whatever could identify the user, the account or the key."""

    def __init__(self, choice: Choice, private: Iterable[str] = ()) -> None:
        """`private` has more texts to take out, such as the user's name."""
        known = {it for it in (*_lane_values(choice), *private) if len(it) >= _SHORTEST_SETTING}
        longest_first = map(re.escape, sorted(known, key=len, reverse=True))
        self._known = re.compile(
            rf"(?<![a-z0-9])(?:{'|'.join(longest_first) or '(?!)'})(?![a-z0-9])", re.IGNORECASE
        )
        names = f"{choice.id} {choice.upstream} {' '.join(catalog.entries())}"
        self._model_words = set(re.split(r"[\s/]", self.model_name(names)))

    def result(self, result: CheckResult) -> CheckResult:
        """An error is the provider's text. The rest is Byline's, with models' names in it."""
        error, remedy = result.error, result.remedy
        return CheckResult(
            result.check,
            result.status,
            self.model_name(result.summary),
            error and replace(error, message=self.message(error.message)),
            remedy
            and replace(
                remedy,
                advice=self.model_name(remedy.advice),
                command=remedy.command and self.model_name(remedy.command),
                config=tuple(map(self.model_name, remedy.config)),
            ),
        )

    @staticmethod
    def model_name(text: str) -> str:
        """For text with models' names, which can hold an account, an owner or a file's path."""
        text = _printable(text)
        text = re.sub(r"(?<![\w.:/\]-])(?:~?/|[A-Za-z]:\\)(?:[^\s/\\]+[/\\])+", "[path]/", text)
        text = re.sub(r"(?<=\w)//(?:[^\s/]+/)+", "/[path]/", text)
        text = re.sub(r"\b(accounts|projects)/(?!fireworks/)[^/\s]+", rf"\1/{_HIDDEN}", text)
        text = re.sub(r"\b(arn:aws[\w:-]*?):\d{12}", rf"\1:{_HIDDEN}", text)
        return re.sub(r"\b(ft:[^:\s]+):[\w:.-]+", rf"\1:{_HIDDEN}", text)

    def reported_name(self, name: str) -> str:
        """For the name under which the host says that it served the model."""
        path, _, last = self.model_name(name).rpartition("/")
        is_plain = re.fullmatch(r"[\w.:-]+", last) and not re.search(r"\w{16}", last)
        shown = self._known.sub(_HIDDEN, last) if is_plain else self.message(last)
        if path and path != "accounts/fireworks/models":
            path = self.message(path)
        return f"{path}/{shown}" if path else shown

    def message(self, text: str) -> str:
        # Escapes go first, since one in the middle of a secret would hide its shape.
        text = _printable(text[:_MOST_READ])
        text = _URL.sub(_public_part, text)
        text = _EMAIL.sub("[email]", text)
        text = _PATH.sub("[path]", text)
        text = self._known.sub(_HIDDEN, text)
        text = _IP_ADDRESS.sub("[host]", text)
        text = _DOTTED.sub(self._without_host, text)
        for pattern in _IDENTIFIERS:
            text = pattern.sub(_without_identifier, text)
        text = Redactor(Counter())(_WORD.sub(self._without_random_word, text))
        return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"

    def _without_host(self, found: re.Match[str]) -> str:
        name = found[0]
        is_safe = _is_public(name) or _FIELD_OR_FILE.fullmatch(name) or name in self._model_words
        return name if is_safe else "[host]"

    def _without_random_word(self, found: re.Match[str]) -> str:
        word = found[0]
        if any(word in it for it in self._model_words):
            return word
        has_digits = sum(map(str.isdigit, word)) >= 2
        has_mixed_case = len(re.findall("[a-z][A-Z]", word)) * 5 >= len(word)
        is_long = re.search(r"[^\W_]{24}", word)
        return _HIDDEN if has_digits or has_mixed_case or is_long else word


def _lane_values(choice: Choice) -> Iterator[str]:
    """The lane's own host, and the values in its tables, of which headers are one."""
    host = urlsplit(choice.lane.url).hostname
    if host and not _is_public(host):
        yield host
        if not _IP_ADDRESS.fullmatch(host) and (first := host.partition(".")[0]) != "api":
            yield first  # Azure calls a resource by it.
    for table in msgspec.to_builtins(choice.lane).values():
        for value in table.values() if isinstance(table, dict) else ():
            if isinstance(value, str):
                yield from (value, *value.split())


def _printable(text: str) -> str:
    spaced = " ".join(_ESCAPES.sub("", text).split())
    return "".join(it for it in spaced if not unicodedata.category(it).startswith("C"))


def _is_public(host: str) -> bool:
    return any(f".{host.lower()}".endswith(f".{domain}") for domain in _PUBLIC_DOMAINS)


def _public_part(url: re.Match[str]) -> str:
    """A provider's host and no more, since a path or a query can name the account."""
    host = re.split(r"[/?#]", url[0].partition("://")[2])[0]
    return host if "@" not in host and _is_public(host) else "[address]"


def _without_identifier(found: re.Match[str]) -> str:
    start, end = (place - found.start() for place in found.span("it"))
    return f"{found[0][:start]}{_HIDDEN}{found[0][end:]}"
