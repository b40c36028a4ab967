"""What an agent's other files show that it could reach. Names are kept, and never their values."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from byline.audit.report import AuditReport
from byline.audit.sources import Source
from byline.core.catalog.entries import undated
from byline.llm.fingerprints import Rules
from byline.llm.fingerprints.names import last_part

KINDS = ("model", "endpoint", "key", "switch")
_CHUNK = 2**22
_OVERLAP = 400
_WORD = re.compile(rb"[A-Za-z0-9][\w./:@-]{4,}")
_RANDOM = re.compile(r"[a-z0-9]{16}")  # Some of a key, and no word of an id.
_KEY_FILE = re.compile(
    r"(^|/)(keys|secrets)/[^/]+$|\.(key|pem|token|secret)$|(^|/)(auth|\.?credentials?)(\.\w+)?$"
    r"|(api|access|secret)[_.-]?(key|token)s?(\.txt)?$",
    re.IGNORECASE,
)
# A secret's value, unless it is a variable's name; and a password in an address.
_VALUE = re.compile(
    rb"((?i:key|token|secret|passw(?:or)?d|pwd)[\"']?[ \t]*[=:][ \t]*[\"']?)"
    rb"(?!\W*[A-Z]+_[A-Z_]+\b)[^\s\"',]+|(?<=://)[^\s/@]+@"
)
_KEY = (
    r"(?<![A-Z0-9_])(?:[A-Z][A-Z0-9]{0,19}_){1,6}(?:KEY|TOKEN|SECRET)(?:_FILE|_PATH)?(?![A-Z0-9_])"
    r"|(?<![\w.-])[a-z][a-z_-]{0,40}(?:[_-]api[_-]?key(?:[_-]file|[_-]path)?|\.key(?=$))(?![\w-])"
    r"|(?<=keys/)[a-z][a-z_.-]{1,30}$"
)
_SWITCH = (
    r"(?<![A-Z0-9_])(?:[A-Z][A-Z0-9]{0,19}_){0,6}"
    r"(?:(?:USE|ENABLE|DISABLE|FORCE|KILL)(?:_[A-Z][A-Z0-9]{0,19}){1,6}"
    r"|(?<=_)(?:ENABLED?|DISABLED?|KILLSWITCH|BASE_URL|ENDPOINT|MODEL|PROVIDER))(?![A-Z0-9_])"
    r"|(?<![\w-])(?:[a-z]{1,20}[_-]){0,6}kill[_-]?switch(?:[_-][a-z]{1,20}){0,6}(?![\w-])"
)
# Any program has many keys and switches. These words tie one to models.
_ABOUT_MODELS = r"model|llm|api_?key|provider|inference|kill|foundry|fallback|subagent"


@dataclass
class InventoryItem:
    """A model, endpoint, key or switch that an agent's files name, and how much it was used."""

    kind: str
    name: str
    file: str | None = None  # The first that ships it.
    files: int = 0
    responses: int | None = None  # None where logs cannot show a use.

    @property
    def use(self) -> str:
        if self.responses is None:
            return "-"
        if self.responses == 1:
            return "1 response"
        return f"{self.responses:,} responses" if self.responses else "no"


class Inventory:
    """Collects the models, endpoints, keys and switches that an agent's files name."""

    def __init__(self, rules: Rules, report: AuditReport) -> None:
        self._rules, self._report = rules, report
        self._items: dict[tuple[str, str], InventoryItem] = {}
        starts = "|".join(f"(?:{family.ids})" for family in rules.families.values() if family.ids)
        hosts = "|".join(map(re.escape, [*rules.endpoints, *rules.families]))
        used = [re.escape(last_part(row.name)) for row in report.models if len(row.name) > 5]
        # A compiled program can run one string into the next, so a new id ends the one before.
        rest = rf"(?:[.-]\d|-[a-z]|(?!{starts}|(?:{hosts})\.|(?<=\d)[a-z]{{2}})[a-z0-9]){{0,50}}"
        behind_a_host = (
            rf"(?<![\w./@-])(?:{hosts})/[a-z]+(?:-[a-z0-9]{{1,12}}|\.\d){{1,5}}(?![\w/.-])"
        )
        self._models = re.compile(
            "|".join([rf"(?:{starts}){rest}", behind_a_host, *(name + rest for name in used)])
        )
        self._endpoints = re.compile("|".join(f"(?:{e})" for e in rules.endpoints.values()))
        self._variables = re.compile(f"(?P<key>{_KEY})|(?P<switch>{_SWITCH})")
        families = "|".join(f"(?:{family.names})" for family in rules.families.values())
        self._relevant = re.compile(f"(?<![a-z])(?:{hosts})(?![a-z])|{families}|{_ABOUT_MODELS}")

    def read(self, source: Source) -> None:
        if _KEY_FILE.search(source.name):
            found = {("key", PurePath(source.name).name)}
        else:
            found = {item for word in _words(source) for item in self._in(word)}
        for kind, name in found:
            item = self._items.setdefault((kind, name), InventoryItem(kind, name, source.name))
            item.files += 1

    def items(self) -> list[InventoryItem]:
        """What is shipped, what was seen in use, and what is both."""
        models = {name for kind, name in self._items if kind == "model"}
        items = {key: item for key, item in self._items.items() if not _runs_on(item.name, models)}
        for row in self._report.models:
            same = [i for i in items.values() if i.kind == "model" and _is_one(i.name, row.name)]
            for item in same or [
                items.setdefault(("model", row.name), InventoryItem("model", row.name))
            ]:
                item.responses = (item.responses or 0) + row.responses
        for item in items.values():
            if item.kind == "endpoint":
                hosts = [h for h, e in self._rules.endpoints.items() if re.fullmatch(e, item.name)]
                item.responses = sum(row.hosts[h] for row in self._report.models for h in hosts)
            elif item.kind == "model":
                item.responses = item.responses or 0
        return sorted(items.values(), key=lambda item: (KINDS.index(item.kind), item.name))

    def _in(self, word: str) -> Iterator[tuple[str, str]]:
        lower = word.lower()
        if "." in word:
            for part in re.split(r"[/:@]", lower):
                yield from (("endpoint", f[0]) for f in self._endpoints.finditer(part[-120:]))
        if "-" in word or "/" in word or any(map(str.isdigit, word)):
            # An id in lower case ends at a capital. Others, such as Kimi-K3, begin with one.
            capitalised = (f for f in self._models.finditer(lower) if word[f.start()].isupper())
            ids = (found[0] for found in (*self._models.finditer(word), *capitalised))
            yield from (("model", name) for name in ids if not _RANDOM.search(name))
        if "_" in word or "k" in word:
            for found in self._variables.finditer(word):
                if self._relevant.search(found[0].lower()):
                    yield found.lastgroup or "", found[0]


def _runs_on(name: str, models: set[str]) -> bool:
    """Whether it is another id with the next string of a program stuck to it."""
    return any(
        name[:end] in models and name[end : end + 3].isalpha() for end in range(len(name) - 2)
    )


def _is_one(shipped: str, used: str) -> bool:
    return undated(last_part(shipped)) == undated(last_part(used))


def _words(source: Source) -> Iterable[str]:
    encoding = json.detect_encoding(source.head)
    is_wide = encoding in ("utf-16", "utf-32")  # Only with a mark: a binary can start with zeros.
    text = io.TextIOWrapper(source.stream, encoding, errors="replace") if is_wide else None
    rest = b""
    while chunk := text.read(_CHUNK).encode() if text else source.stream.read(_CHUNK):
        data = rest + chunk
        # Its last line or string may go on in the next chunk.
        end = max(data.rfind(b"\n"), data.rfind(b"\0"), len(data) - _OVERLAP) + 1
        rest = data[end:]
        yield from _split(data[:end])
    yield from _split(rest)


def _split(data: bytes) -> Iterator[str]:
    is_text = b"\0" not in data
    return map(bytes.decode, set(_WORD.findall(_VALUE.sub(rb"\1 ", data) if is_text else data)))
