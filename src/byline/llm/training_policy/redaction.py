"""Taking secrets and common personal details out of text, by their shapes."""

import ipaddress
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class _Shape(NamedTuple):
    kind: str
    pattern: re.Pattern[str]  # Its group `it`, if it has one, is all that is taken out.
    confirm: Callable[[str], bool]


_Group = tuple[list[re.Pattern[bytes]], tuple[_Shape, ...]]  # Hints, and their shapes.


def _passes_luhn(text: str) -> bool:
    digits = [int(it) for it in reversed(text) if it.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * it, 10)) for it in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    plain = text.replace(" ", "")
    return int("".join(str(int(it, 36)) for it in plain[4:] + plain[:4])) % 97 == 1


def _is_public_address(text: str) -> bool:
    try:
        return ipaddress.ip_address(text).is_global
    except ValueError:
        return False


def _is_a_value(text: str) -> bool:
    """And not code that only names one, as `token=read_token()` and `key: $KEY` do."""
    is_code = r"[A-Za-z_.]+\W{0,2}|[\d,.]{1,7}|[$%<{\[(].*|[A-Za-z_.]+[(\[].*"
    return not re.fullmatch(is_code, text)


def _is_a_password(text: str) -> bool:
    """Which, unlike a key, may well be plain words."""
    names_one = re.search(
        r"(?i)passw|^(self|args|config|settings|optional|string|required)\b", text
    )
    return _is_a_value(text) or (text.replace("_", "").isalpha() and not names_one)


def _is_no_placeholder(text: str) -> bool:
    return not re.match(r"[$<{\[%]|\*+$", text)


def _is_a_setting(text: str) -> bool:
    return _is_no_placeholder(text) and not re.match(r"[/~]|\./|[\d.]{1,7}$", text)


def _is_a_mailbox(text: str) -> bool:
    return not re.search(r"^git@|@self\.|@\dx\.", text)


def _shape(kind: str, pattern: str, confirm: Callable[[str], bool] = bool) -> _Shape:
    return _Shape(kind, re.compile(pattern, re.ASCII), confirm)


def _key(starts: str, rest: str) -> _Shape:
    return _shape("secret", rf"(?<![A-Za-z0-9])(?:{starts}){rest}")


def _when(hints: str, *shapes: _Shape) -> _Group:
    return [re.compile(hint.encode()) for hint in hints.split()], shapes


# Lower case, with every digit a 0.
_FOLDED = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789", b"abcdefghijklmnopqrstuvwxyz000000000"
)
_PASSWORD = r"(?i:passw(?:or)?d|passphrase|\bpwd)"
_NAME = rf"(?:{_PASSWORD}|(?i:secret|token|(?:api|access|account|private|secret)[_-]?key))"
_SECRET_NAME = re.compile(f"{_NAME}$")
_IS = r"\\{0,3}[\"']?\s{0,4}(?:=>|[:=])"
_VALUE = r"(?P<it>[^\s\"'\\]{5,}[^\s\"'\\,;)])"
# The shapes are looked for only where one of their hints is in the folded text. A hint starts
# with a fixed character, which makes it many times quicker to search for.
_SHAPES: tuple[_Group, ...] = (
    _when(
        "-----begin",
        _shape(
            "secret",
            r"-----BEGIN[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----(?s:.*?)(?:-----END[A-Z ]*-----|\Z)",
        ),
    ),
    _when(
        r"_[a-z0]{20} 0(?:[\w-]{8}|(?<=[\w-]{9})) a[ks]ia eyj",
        _key("sk-|sk_|rk_|whsec_|glpat-|xai-|pypi-|xox[a-z]-|AIza", r"(?=[\w-]*\d)[\w-]{16,}"),
        _key("byl_|gh[pousr]_|hf_|npm_|gsk_|fw_", r"[A-Za-z0-9]{20,}"),
        _key(r"github_pat_|ya29\.", r"[\w.-]{20,}"),
        _key("AKIA|ASIA", r"[A-Z0-9]{16}\b"),
        _key(r"eyJ|SG\.", r"[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?"),
    ),
    _when(
        r"bearer\s basic\s authorization: curl\s hooks\.slack",
        _shape("secret", r"(?i:bearer|basic|: token) (?P<it>[\w.~+/=-]{16,})", _is_a_value),
        _shape("secret", r" (?:-u|--user) ['\"]?[\w.@-]+:(?P<it>[^\s'\"]+)", _is_no_placeholder),
        _shape("secret", r"hooks\.slack\.com/\w+/(?P<it>[\w/]{20,})"),
    ),
    _when(
        r"=(?<=key=|ass=|ord=|pwd=|swd=|ret=|ken=) key_ secret_",
        _shape(
            "secret",
            r"\b[A-Z0-9_]{0,40}(?:(?:KEY|SECRET)(?:_\w{1,40})?|PASS(?:W(?:OR)?D)?|PWD|TOKEN)"
            r"=[\"']?(?P<it>[^\s\"'\\]{6,})",
            _is_a_setting,
        ),
    ),
    _when(
        # A value in quotes, or else one that is more than a name.
        " ".join(
            rf"{name}{_IS}\s*(?:\\|[\"']|[a-z_.]*[^\sa-z_.,;()\[{{<])"
            for name in ("pass(?:w|phrase)[a-z]*", "pwd", "secret", "token", "key")
        ),
        _shape("secret", rf"{_NAME}{_IS}\s*\\?[\"'](?P<it>[^\"'\\\n]{{6,}})", _is_no_placeholder),
        # With spaces round an equals sign it is code, unless the value is long.
        _shape("secret", rf"{_NAME}(?:=|: {{0,4}}| = (?=[\w/+-]{{16}})){_VALUE}", _is_a_value),
    ),
    _when(
        "passw",
        _shape(
            "secret", rf"(?:{_PASSWORD}(?:: | = (?=\w*\d))|--password[ =]){_VALUE}", _is_a_password
        ),
        _shape("secret", rf"<{_PASSWORD}>(?P<it>[^<\n]{{4,}})</", _is_no_placeholder),
        _shape("secret", r"(?i:password is) \W?(?P<it>[^\s\"'`]{5,}\w)", _is_a_value),
    ),
    _when(
        r"@(?<=\S@)",
        _shape("secret", r"://[^\s/:@]{0,64}:(?P<it>[^\s/]{1,200})@", _is_no_placeholder),
        _shape(
            "email",
            r"(?u:(?<![\w.%+-])[\w.%+-]{1,64}@(?:[\w-]{1,63}\.){1,8})[A-Za-z]{2,}",
            _is_a_mailbox,
        ),
    ),
    _when(
        r"0(?:(?:[\s.()-]{0,2}0){8}|0{0,2}\.0+\.0+\.0|(?<=\b[a-z]{2}0)0\s?\w{4})",
        _shape("iban", r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?\d{1,3})?\b", _is_iban),
        _shape("card", r"(?<![\w.-])[3-6](?:[ -]?\d){13,18}(?![\w-])", _passes_luhn),
        _shape("ssn", r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])"),
        _shape("phone", r"(?<![\w+])\+[1-9](?:[ .()-]{0,2}\d){8,14}(?!\w)"),
        _shape(
            "phone", r"(?<![\w.-])(?:1-)?(?:\(\d{3}\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}(?![\w-])"
        ),
        _shape("phone", r"(?<![\w.-])0[1-9]\d{1,3} \d{3,4} ?\d{3,4}(?![\w-])"),
        _shape("ip", r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)", _is_public_address),
    ),
)


class Redactor:
    """Replaces secrets and personal details in text, and counts them."""

    def __init__(self, found: Counter[str], within: str | None = None) -> None:
        """Each kind of thing that is taken out is counted in `found`.

        If all the texts to come are in `within`, one look at that spares many at each of them.
        """
        self._found, self._shapes = found, _SHAPES
        if within is not None:
            folded = _fold(within)
            narrowed = (([it for it in hints if it.search(folded)], of) for hints, of in _SHAPES)
            self._shapes = tuple(group for group in narrowed if group[0])

    def __call__(self, text: str) -> str:
        folded = _fold(text) if self._shapes else b""
        for hints, shapes in self._shapes:
            if any(hint.search(folded) for hint in hints):
                for shape in shapes:
                    text = shape.pattern.sub(partial(_without, shape, self._found), text)
        return text

    def field(self, name: str, value: str) -> str:
        """For a value in JSON, whose name may be all that shows it to be a secret."""
        if len(value) >= 6 and _SECRET_NAME.search(name) and _is_no_placeholder(value):
            self._found["secret"] += 1
            return "[secret redacted]"
        return self(value)


def _fold(text: str) -> bytes:
    return text.encode(errors="replace").translate(_FOLDED)


def _without(shape: _Shape, found: Counter[str], match: re.Match[str]) -> str:
    group: int | str = "it" if "it" in shape.pattern.groupindex else 0
    if not shape.confirm(match[group]):
        return match[0]
    found[shape.kind] += 1
    start, end = (place - match.start() for place in match.span(group))
    return f"{match[0][:start]}[{shape.kind} redacted]{match[0][end:]}"
