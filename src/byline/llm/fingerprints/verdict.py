"""From the signals that a response shows, and the names that it goes by, to a verdict."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Self

from msgspec import Struct

from byline.llm.fingerprints.names import are_different_models, families_named, last_part
from byline.llm.fingerprints.rules import Rules, Signal

if TYPE_CHECKING:
    from byline.llm.routing import Choice

Verdict = Literal["consistent", "mismatch", "unmasked", "inconclusive"]

SIGNED_AS = "a signature that names "  # Receipts hold this, and audits read it back.
_POINTS = {"weak": 1, "fair": 2, "strong": 3}
_LEAD = 2  # So one weak signal decides nothing, and nor do two that disagree.


class NameClaim(Struct, frozen=True):
    """A name under which a response was asked for or given."""

    name: str
    family: str | None = None  # Known by other means than the name.

    @classmethod
    def of(cls, choice: "Choice") -> Self:
        """What a call asks for: the host's name for the model, and its vendor."""
        vendor = choice.model.vendor
        return cls(choice.upstream, vendor.lower() if vendor else None)


class Judgement(Struct, frozen=True, cache_hash=True):
    """The verdict on one response, with its evidence."""

    verdict: Verdict
    family: str | None = None
    host: str | None = None
    evidence: tuple[str, ...] = ()
    signed_as: str | None = None  # The model that a signature names.
    contradicted: str | None = None  # For a mismatch, the name that the evidence goes against.


def weigh(
    signals: Sequence[Signal],
    signed: Sequence[str],
    claims: Sequence[NameClaim],
    address: str | None,
    rules: Rules,
) -> Judgement:
    """`signed` are the models that signatures name, and `address` is the host that was called."""
    signals = [s for s in signals if not any(_is_excused(s, claim, rules) for claim in claims)]
    (leader, most), (_, next_most), *_ = [*_scores(signals, "family"), ("", 0), ("", 0)]
    family = leader if most - next_most >= _LEAD else None
    host = address or _host(signals)
    evidence = (*map(_in_words, signals), *(SIGNED_AS + name for name in signed))
    signed_as = signed[0] if signed else None
    if family is None:
        return Judgement("inconclusive", None, host, evidence, signed_as)

    tiers = rules.families[family].tiers if family in rules.families else ()
    is_named = False
    for claim in claims:
        named = families_claimed(claim, rules)
        # A reply can hold several models' thinking, if the provider fell back in the middle.
        is_another = signed and all(are_different_models(claim.name, s, tiers) for s in signed)
        if (named and family not in named) or is_another:
            return Judgement("mismatch", family, host, evidence, signed_as, claim.name)
        is_named |= bool(named) and claim is claims[0]
    return Judgement("consistent" if is_named else "unmasked", family, host, evidence, signed_as)


def families_claimed(claim: NameClaim, rules: Rules) -> set[str]:
    return families_named(claim.name, rules.families) | ({claim.family} if claim.family else set())


def hinted_at(judgement: Judgement, rules: Rules) -> set[str]:
    """The families of its signals that few others send, where nothing shows one of those others."""
    shown = [signal for signal in rules.signals if _in_words(signal) in judgement.evidence]
    present = {judgement.host, *(name for it in shown for name in (it.family, it.host))}
    hints = (it for it in shown if it.shared_with and present.isdisjoint(it.shared_with))
    return {it.family for it in hints if it.family}


def _is_excused(signal: Signal, claim: NameClaim, rules: Rules) -> bool:
    """Whether an honest host could show this signal for the other maker's model that is claimed."""
    if signal.contradicts is None or re.search(signal.contradicts, last_part(claim.name)):
        return False
    named = families_claimed(claim, rules)
    return bool(named) and signal.family not in named


def _scores(signals: Iterable[Signal], of: str) -> list[tuple[str, int]]:
    """Signals from one place are not independent, so only the best of them counts."""
    best: dict[tuple[str, str], int] = {}
    for signal in signals:
        if name := getattr(signal, of):
            key = name, "signature" if signal.place == "framing" else signal.place
            best[key] = max(best.get(key, 0), _POINTS[signal.strength])
    scores: Counter[str] = Counter()
    for (name, _), points in best.items():
        scores[name] += points
    return scores.most_common()


def _host(signals: Sequence[Signal]) -> str | None:
    """A reseller passes on its supplier's marks, so one that shows itself comes first."""
    own = [signal for signal in signals if signal.host and not signal.family]
    sure = [signal for signal in own if signal.strength == "strong"]
    return next((host for host, _ in _scores(sure or signals, "host")), None)


def _in_words(signal: Signal) -> str:
    points_to = signal.family or f"served by {signal.host}"
    return f"{signal.says} ({points_to}, {signal.strength})"
