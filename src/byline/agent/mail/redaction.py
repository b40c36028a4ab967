"""Taking one-time codes and sign-in links out of a message's text.

`Redactor` finds those that the wording names. Wording varies without end, so `Precaution` then
takes out whatever has the form of one.
"""

import html
import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from urllib.parse import unquote

from byline.agent.mail import redaction_words as words

NO_CODE = "[code removed]"
NO_LINK = "[sign-in link removed]"
MAYBE_CODE = "[possible code removed]"
NO_TOKEN = "[removed]"

_NEAR = 120  # Characters between a code and the word for it.
_LINK = re.compile(
    # A line of nothing but more of the same is the rest of a link that was wrapped.
    r"(?:\b[a-z]{2,20}://|\bwww\.|(?<![\w.@/-])[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,4}/)"
    r"[^\s<>\"\u3000-\u303f]+"
    r"(?:\n[> ]*(?=\S*[\d=&%])[\w%=&?/.~+-]{6,}(?=>|[ ]*$))*",
    re.IGNORECASE | re.MULTILINE,
)
_MOST_CODES = 100
_SHORT = 1000  # Characters of a message that may be nothing but a code, in any language.
_BEGINNING = 20_000  # Characters. No message leaves its code until later than this.
_YEAR = r"20[0-4]\d"
_LONG_TOKEN = 12  # Characters. The ids of videos and products are shorter.
_CUE = words.Words(words.CODE.pattern, words.SIGNING_IN.pattern, words.LINK_PURPOSE.pattern)
_CANDIDATE = re.compile(
    r"(?<![A-Za-z\d_@/+])(?<![A-Za-z\d][.-])(?<!\d[,:])(?:"
    r"\d(?:\s{1,3}\d){3,9}|\d{3,4}[ -]\d{3,4}|\d\d(?:[ -]\d\d){2,3}|\d{4,10}"
    r"|[A-Z\d]{1,6}(?:-[A-Z\d]{3,8}){1,5}|[a-z\d]{3,6}(?:-[a-z\d]{3,6}){1,5}"
    r"|(?=[A-Za-z]{0,63}\d)[A-Za-z\d]{5,64}|[A-Z]{5,10}"
    r")(?![A-Za-z\d_@%/]|[.,:-]\d|-[A-Za-z])"
)
_SUSPECT = re.compile(
    r"(?P<date>\b\d{4}-\d\d-\d\d(?:T[\d:.+Z-]{4,20})?\b)"
    r"|(?<![A-Za-z\d.,:/+-])\d{2,6}(?:[ -]\d{2,6}){1,7}(?![A-Za-z\d%]|[.,:/-]\d)"
    r"|(?P<groups>\b[A-Z\d]{4}(?: [A-Z\d]{4}){2,15}\b|\b[a-z]{3,12}(?:-[a-z]{3,12}){2,9}\b)"
    # A password or a key: letters and digits, with any symbols between them.
    r"|(?<![!#-'*-9=?-~])(?=[!-~]{0,255}\d)(?=[\d!#$%&*_-]{0,255}[A-Za-z])"
    r"(?:[A-Za-z\d_!#$%&*+=?^~-]{8,256})(?![A-Za-z\d_@/-]|[.,:]\w)"
    rf"|{_CANDIDATE.pattern}"
)
_TEMPORARY_PASSWORD = re.compile(
    r"(?:temporary|one[ -]time|initial|new) password(?: is\b:?|:)\s*"
    r"(?=\S{0,64}[^\sa-z.])(\S{6,64}?)\.?(?!\S)",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    rf"(?:{words.OTHER_LABEL.pattern})[ .-]?(?:number|no|nr|n[°º]|id|code|код)?\.?(?: is)?"
    r"[\s:：#№]{0,4}$",  # noqa: RUF001
    re.IGNORECASE,
)
_NOT_A_CODE_AFTER = re.compile(rf"(?:{words.CURRENCY} ?|\+\d{{1,3}} |\d{{3}}\)? |, [A-Z]{{2}} )$")
_NOT_A_CODE_BEFORE = re.compile(
    rf" ?{words.CURRENCY}|[年月]| \d{{3}}| (?:[A-Z]\w+ ){{1,2}}(?:St|Ave|Road|Rd|Way|Parkway|Blvd)"
)
_YEAR_AFTER = re.compile(rf"(?:{words.MONTH}\w*\.?(?: \d\d?\w*)?,?|\b(?:in|de|of)|\d\.) $", re.I)
_INTRODUCED = re.compile(r"(?:[:：]|\b(?:is|ist|lautet|est|es|é|è|code)|[是为為は])[\s*\"“]*$")  # noqa: RUF001


@dataclass(frozen=True)
class Redactor:
    """The secrets of one message, which are taken out wherever in it they appear."""

    codes: frozenset[str] = frozenset()
    links: frozenset[str] = frozenset()

    @classmethod
    def of(cls, subject: str, *texts: str) -> "Redactor":
        codes: set[str] = set()
        links: set[str] = set()
        for text in texts or ("",):
            links.update(_sign_in_links(subject, text))
            codes.update(_codes(_LINK.sub("<>", f"{subject}\n{text}")))
        return cls(frozenset(codes), frozenset(links))

    def __bool__(self) -> bool:
        return bool(self.codes or self.links)

    def __or__(self, other: "Redactor") -> "Redactor":
        return Redactor(self.codes | other.codes, self.links | other.links)

    def clean(self, text: str) -> str:
        if self.links:
            tokens = {token for link in self.links for token in _tokens(link)}

            def link(found: re.Match[str]) -> str:
                is_secret = found[0] in self.links or tokens.intersection(_tokens(found[0]))
                return NO_LINK if is_secret else found[0]

            text = _LINK.sub(link, text)
            text = re.sub(r"[\w-]{16,}", lambda it: NO_CODE if it[0] in tokens else it[0], text)
        if len(self.codes) > _MOST_CODES:  # Looking for each would take minutes.
            text = _CANDIDATE.sub(NO_CODE, _TEMPORARY_PASSWORD.sub(NO_CODE, text))
        elif self.codes:
            spellings = (r"[\s-]{0,3}".join(map(re.escape, it)) for it in self.codes)
            longest_first = "|".join(sorted(spellings, key=len, reverse=True))
            text = re.sub(rf"(?<!\d)(?:{longest_first})(?!\d)", NO_CODE, text)
        return text


@dataclass(frozen=True)
class Precaution:
    """For a subject and a body. It would spoil too many documents to be used on attachments."""

    is_about_signing_in: bool
    is_short: bool

    @classmethod
    def of(cls, subject: str, *texts: str) -> "Precaution":
        plain = [_LINK.sub("<>", it)[:_BEGINNING] for it in texts]
        text = "\n".join([subject, *plain])
        signs = words.SIGNING_IN, words.UNASKED, words.LINK_PURPOSE
        has_sign = any(it.search(text) for it in signs) or _names_a_code(text)
        return cls(has_sign, min(map(len, plain), default=0) < _SHORT)

    def clean(self, text: str) -> str:
        parts, end, room = [], 0, _BEGINNING
        for link in [*_LINK.finditer(text), None]:
            between = text[end : link.start() if link else None]
            parts += [self._without_codes(between[:room]), between[room:]]
            room = max(0, room - len(between))
            if link:
                parts.append(self._without_tokens(link[0]))
                end = link.end()
        return "".join(parts)

    def _without_codes(self, text: str) -> str:
        def masked(found: re.Match[str]) -> str:
            is_suspect = self._has_the_form(found) and not _is_explained(found)
            return MAYBE_CODE if is_suspect else found[0]

        return _SUSPECT.sub(masked, text)

    def _has_the_form(self, found: re.Match[str]) -> bool:
        token, (before, after) = found[0], _around(found, 40)
        ends_line = not re.search(r"\w", after.partition("\n")[0])
        is_alone = ends_line and not re.search(r"\w", before.rpartition("\n")[2])
        is_set_apart = is_alone or bool(_INTRODUCED.search(before))
        if found["date"]:
            return False
        if not self.is_about_signing_in:
            digits = re.sub(r"[\s-]", "", token)
            is_last = ends_line or after.startswith(". ")
            is_year = re.fullmatch(_YEAR, token)
            is_brief = len(digits) in (4, 5) and (is_alone or (is_last and not is_year))
            is_usual = is_brief or 6 <= len(digits) <= 9
            return self.is_short and digits.isdigit() and is_usual
        if found["groups"]:
            return True
        if not re.search(r"\d", token):
            return token.isupper() and is_set_apart
        is_ordinary = re.fullmatch(rf"{_YEAR}|\d{{1,3}}-?[a-z]{{2,}}", token)  # Or "10min".
        return is_set_apart or not is_ordinary

    def _without_tokens(self, link: str) -> str:
        """Its host and readable path stay, as far as the first part that looks random."""
        if not self.is_about_signing_in and sum(map(len, set(_tokens(link)))) < _LONG_TOKEN:
            return link
        if not _is_opaque(link):
            return link
        ends = (it.end() for it in re.finditer(r"[/?#&=]", link[:200]))
        readable = takewhile(lambda end: not _is_opaque(link[:end]), ends)
        return link[: max(readable, default=0)] + NO_TOKEN


def preview(text: str) -> str:
    """For text that was cut short, where the words that would explain a code may be missing."""

    def masked(found: re.Match[str]) -> str:
        may_be_code = re.search(r"\d", found[0]) or _is_code(found)
        return "…" if may_be_code and not _is_explained(found) else found[0]

    return _CANDIDATE.sub(masked, _LINK.sub("", text))


def without_marks(text: str) -> str:
    return re.sub("|".join(map(re.escape, (NO_CODE, NO_LINK, MAYBE_CODE, NO_TOKEN))), "\n", text)


def _codes(text: str) -> Iterator[str]:
    yield from _TEMPORARY_PASSWORD.findall(text)
    is_sign_in = bool(words.SIGNING_IN.search(text) or words.UNASKED.search(text))
    cues = [it.start() for it in _CUE.finditer(text)]
    for found in _CANDIDATE.finditer(text):
        # A table may have a million numbers, and few of them are near any such word.
        is_near = bisect(cues, found.start() - 5 * _NEAR) < bisect(cues, found.end() + 4 * _NEAR)
        is_code = is_near and (_is_code(found) if is_sign_in else _is_called_a_code(found))
        if is_code and not _is_explained(found):
            yield re.sub(r"[\s-]", "", re.sub(r"^[A-Z]{1,2}-(?=\d{5})", "", found[0]))


def _is_called_a_code(found: re.Match[str]) -> bool:
    """Digits straight after the word are one, whatever the rest of the message is about."""
    before = _around(found, 60)[0].rstrip()
    is_digits = re.fullmatch(r"[\d\s-]{4,11}", found[0])
    return bool(is_digits) and _names_a_code(re.split(r"[.!?。]\s", before)[-1])


def _is_code(found: re.Match[str]) -> bool:
    before, after = _around(found, 4 * _NEAR)
    line_before, line_after = before.rpartition("\n")[2], after.partition("\n")[0]
    is_alone = not re.search(r"\w", re.sub(r"^\s*\d\d?[.)]", "", line_before) + line_after)
    is_introduced = bool(_INTRODUCED.search(before[-12:]))
    if not re.search(r"\d", found[0]):  # It could be any word.
        is_last = not re.search(r"\w", line_after.partition(". ")[0])
        is_shown = is_introduced and is_last and (is_alone or found[0].isupper() or "-" in found[0])
        is_first = found[0].isupper() and line_after.startswith(" is your")
        is_grouped = re.fullmatch(r"[A-Z]{3,5}(-[A-Z]{3,5})+", found[0]) and (
            is_alone or is_introduced
        )
        if is_first or (is_grouped and _names_a_code(before[-2 * _NEAR :])):
            return True
        return is_shown and _names_a_code(before[-80:])
    if is_alone:
        near = before + after
        return _names_a_code(near) or bool(re.fullmatch(r"[\d\s-]{4,11}", found[0]))
    if re.fullmatch(r"[A-Z]{3,}\d{1,4}", found[0]):  # Such as "SAVE15" or "ISO8601".
        is_shown = is_introduced and not before.lower().endswith("code ")
        return (is_shown and _names_a_code(before[-40:])) or line_after.startswith(" is your")
    if re.fullmatch(r"\d{1,2}[A-Za-z]+|[a-z]+-\w+|\w+-[a-z]+|[A-Z]?[a-z]+\d+", found[0]):
        return is_introduced and _names_a_code(before[-40:])  # Such as "10min" or "Office365".
    sentence = re.split(r"[.!?。]\s|\n\n", before[-_NEAR:].rstrip())[-1]
    sentence += " " + re.split(r"[.!?。]\s|\n", after[:_NEAR])[0]
    is_to_be_typed = words.TYPE_IT.search(f"{line_before[-30:]} {line_after[:15]}")
    is_usual_form = re.fullmatch(r"\d{3}[ -]?\d{3}", found[0])
    if is_to_be_typed and not re.search(r"(?i)code\W*$", before[-8:]):
        return True
    if (is_to_be_typed or is_usual_form) and words.SIGNING_IN.search(
        before[-_NEAR:] + after[:_NEAR]
    ):
        return True
    is_long = len(found[0]) >= 6 and not found[0].isalpha()
    return _names_a_code(before[-_NEAR:] + " " + after[:60] if is_long else sentence)


def _names_a_code(text: str) -> bool:
    """One that is not a postcode, a discount code or the like."""
    return any(
        not _LABELLED.search(text[max(0, it.start() - 20) : it.start()].rstrip("\n") + "code")
        or text[: it.start()].lower().endswith("account ")
        for it in words.CODE.finditer(text)
        if not re.match(r" (?:postal|promo|de (?:desc|réduc)|sconto)", text[it.end() :][:12])
    )


def _is_explained(found: re.Match[str]) -> bool:
    """Whether its neighbours make it an order's number, a price, a date or part of an address."""
    before, after = _around(found, 40)
    label = _LABELLED.search(before)
    # "The code for your account is 123456" has a label that is not the number's.
    is_misleading = label and (
        re.search(r"[:：\n]|\bis\b|code", label[0])  # noqa: RUF001
        and re.match(r"(?i)account|card|phone|customer|member", label[0])
        and not re.search(r"(?i)number|\bno\b|\bid\b", label[0])
    )
    if label and re.search(r"[:\n]|\bis\b", label[0]):
        is_misleading = is_misleading or _names_a_code(
            _around(found, 70)[0][: -len(label[0])].rpartition("\n")[2].rpartition(". ")[2]
        )
    # Such as "PR 4821" or "#4821", unless what comes before is a word for a code.
    tag = re.search(r"\b[A-Z]{2,4} $|\S* ?#$", before)
    is_tagged = tag and not _CUE.search(tag[0]) and not re.match("IS|IST|EST|ES|USE", tag[0])
    is_phone = re.fullmatch(r"\d{2,4}-\d{3,4}-\d{4}", found[0]) or (
        re.match(r" \d\d\b", after) and " " in found[0]
    )
    is_year = re.fullmatch(r"(19|20)\d\d", found[0]) and _YEAR_AFTER.search(before)
    is_postcode = re.fullmatch(r"\d{4,5}", found[0]) and (
        re.search(r"(?:,|\d\n) ?$", before) and re.match(r" [A-ZÄÖÜ]\w", after)
    )
    return bool(
        (label and not is_misleading)
        or is_tagged
        or is_phone
        or is_year
        or is_postcode
        or _NOT_A_CODE_AFTER.search(before)
        or _NOT_A_CODE_BEFORE.match(after)
    )


def _sign_in_links(subject: str, text: str) -> Iterator[str]:
    """A tracker's address says nothing of where it leads, so the words around it count too."""
    is_the_point = words.LINK_PURPOSE.search(subject) or words.UNASKED.search(text)
    found = list(_LINK.finditer(text))
    for number, link in enumerate(found):
        if not _tokens(link[0]):
            continue
        start = found[number - 1].end() if number else 0
        before = text[max(start, link.start() - 2 * _NEAR) : link.start()]
        label = before.rstrip("<( \n").rpartition("\n")[2][-40:]
        path = _path(link[0])
        says_so = words.LINK_PATH.search(path) or words.LINK_PURPOSE.search(label)
        is_harmless = words.HARMLESS_LINK.search(f"{label} {path}")
        after = text[link.end() : link.end() + _NEAR]
        is_brief = re.search(r"(?i)link (?:\w+ ){0,4}(?:once|\d+ minutes)", before + after)
        is_suggested = is_the_point or is_brief or words.LINK_PURPOSE.search(before)
        if says_so or (is_suggested and not is_harmless):
            yield link[0]


def _tokens(link: str) -> list[str]:
    """The parts that look random. Without one, a link can let nobody in."""
    path = re.sub(r"\butm_\w+=[^&]*", "", _path(link))
    named = re.findall(r"(?i)(?:token|code|key|otp|ticket|secret|[?&][tk])=([\w-]{4,})", path)
    return named + [it for it in re.findall(r"[\w-]{6,}", path, re.ASCII) if _looks_random(it)]


def _is_opaque(link: str) -> bool:
    """Also by a part too short for `_tokens`, as a shortener's is, or by a long number."""
    path = re.sub(r"\butm_\w+=[^&]*", "", _path(link))
    parts = re.findall(r"[A-Za-z\d]{4,}", path)
    return bool(_tokens(link) or any(map(_looks_random, parts)) or re.search(r"\d{6}", path))


def _looks_random(part: str) -> bool:
    pieces = re.split(r"[-_]", part)
    is_words = all(re.fullmatch(r"[A-Z]?[a-z]{0,19}|[A-Z]{1,5}|\d{1,11}", it) for it in pieces)
    return not is_words and not re.fullmatch(r"[A-Z]?[a-z]{2,}(?:[A-Z][a-z]{2,})+", part)


def _path(link: str) -> str:
    """All after the host, decoded, since a mail filter may have wrapped one link in another."""
    joined = re.sub(r"\n[> ]*", "", html.unescape(link) if "&amp;" in link else link)
    return unquote(unquote(re.sub(r"(?i)^(?:https?://|(?!\w+://))[^/?#]*", "", joined)))


def _around(found: re.Match[str], length: int) -> tuple[str, str]:
    text = found.string
    return text[max(0, found.start() - length) : found.start()], text[
        found.end() : found.end() + length
    ]
