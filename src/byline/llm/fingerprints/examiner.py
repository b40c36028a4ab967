"""Matching a response's marks against the rules. The proxy does this for every reply."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import get_args
from urllib.parse import urlsplit

from msgspec.structs import replace

from byline.llm.fingerprints.envelopes import unwrap
from byline.llm.fingerprints.ids import for_matching
from byline.llm.fingerprints.marks import Marks
from byline.llm.fingerprints.names import families_named, last_part
from byline.llm.fingerprints.rules import Place, Rules, Signal
from byline.llm.fingerprints.verdict import Judgement, NameClaim, weigh

_LONGEST = 200  # No id is longer, and a user's pattern may be slow on long text.
_REMEMBERED = 4096


class _Matcher:
    def __init__(self, signals: Iterable[Signal]) -> None:
        self._signals = {f"s{number}": signal for number, signal in enumerate(signals)}
        either = "|".join(f"(?P<{name}>{s.pattern})" for name, s in self._signals.items())
        self._match = re.compile(either or "(?!)", re.ASCII).fullmatch

    def __call__(self, value: str) -> Signal | None:
        found = self._match(value[:_LONGEST])
        return self._signals[found.lastgroup or ""] if found else None


class Examiner:
    """Judges a response's marks by the fingerprint rules."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._at = {
            place: _Matcher(signal for signal in rules.signals if signal.place == place)
            for place in get_args(Place)
        }
        # Responses differ in their ids, but come in few shapes.
        self._weigh = lru_cache(_REMEMBERED)(self._weigh_afresh)
        self._among = lru_cache(_REMEMBERED)(self._among_afresh)
        self.families_named = lru_cache(_REMEMBERED)(self._families_named)

    def examine(
        self, marks: Marks, claims: tuple[NameClaim, ...]
    ) -> tuple[Judgement, tuple[str, ...]]:
        """The judgement, and the forms of the response's reasoning. The main claim comes first."""
        at = self._at
        found = [at["id"](for_matching(written, marks.created)) for written in marks.ids]
        found += map(at["call_id"], marks.call_ids)
        signed: dict[str, None] = {}
        sealed = marks.sealed
        for envelope in unwrap(marks.signatures) if marks.signatures else ():
            if envelope.tag and (signal := at["tag"](envelope.tag)):
                found.append(replace(signal, says=signal.says.replace("{}", envelope.tag)))
            if signal := at["signature"](envelope.start) or at["framing"](envelope.framing):
                found.append(signal)
                sealed = True
            if envelope.model:
                signed[envelope.model] = None
        if marks.fields:
            found += self._among("field", marks.fields)
        if marks.headers:
            found += self._among("header", tuple(marks.headers))
        judgement = self._weigh(tuple(dict.fromkeys(found)), tuple(signed), claims, marks.url)
        if not (sealed or marks.thinks or marks.summarises):
            return judgement, ()
        return judgement, self._forms(marks, sealed, judgement, claims)

    def _forms(
        self, marks: Marks, sealed: bool, judgement: Judgement, claims: tuple[NameClaim, ...]
    ) -> tuple[str, ...]:
        """Text that comes with sealed reasoning is a summary of it, but for a few models."""
        family = self.rules.families.get(judgement.family or "")
        whole = family and family.shows_all
        if marks.thinks and whole and claims and re.search(whole, last_part(claims[0].name)):
            return ("readable",)
        if sealed:
            return (
                ("summarised", "encrypted") if marks.thinks or marks.summarises else ("encrypted",)
            )
        return ("summarised",) if marks.summarises else ("readable",)

    def _weigh_afresh(
        self,
        found: tuple[Signal | None, ...],
        signed: tuple[str, ...],
        claims: tuple[NameClaim, ...],
        url: str,
    ) -> Judgement:
        signals = [signal for signal in found if signal]
        return weigh(signals, signed, claims, self._host_at(url), self.rules)

    def _among_afresh(self, place: Place, names: tuple[str, ...]) -> tuple[Signal, ...]:
        values = map(str.lower, names) if place == "header" else names
        return tuple(filter(None, map(self._at[place], values)))

    def _host_at(self, url: str) -> str | None:
        try:
            machine = urlsplit(url).hostname or ""
        except ValueError:
            return None
        endpoints = self.rules.endpoints.items()
        return next((host for host, pattern in endpoints if re.fullmatch(pattern, machine)), None)

    def _families_named(self, name: str) -> set[str]:
        return families_named(name, self.rules.families)
