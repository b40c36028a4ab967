"""One verdict from many replies: those of a conversation, or of one lane and model name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.names import families_named
from byline.llm.fingerprints.rules import Rules
from byline.llm.fingerprints.verdict import Judgement, NameClaim

# `suspect` is the warning: counts alone go against the name. Only signals give `mismatch`.
PooledVerdict = Literal["consistent", "mismatch", "suspect", "unmasked", "inconclusive"]


class Observation(Struct, frozen=True):
    """What is known of one reply. Of its judgement, `verdict` and `family` are enough."""

    judgement: Judgement
    measurement: Measurement | None = None
    conversation: str | None = None


class Pooled(Struct, frozen=True):
    """The verdict on some replies together."""

    verdict: PooledVerdict
    family: str | None  # None if it cannot be told, or is a maker that is not known.
    basis: Literal["signals", "counts"] | None  # What named the family.
    sentence: str  # "Consistent with anthropic, by …", for people.
    replies: int
    overbilled: int = 0  # How many were billed for more tokens than their text can hold.


def pool(observations: Iterable[Observation], claims: Sequence[NameClaim], rules: Rules) -> Pooled:
    """Pools one reply, a conversation or a lane, all of which went by the names in `claims`.

    It needs no tokenizers and does no I/O. For each reply's own family, as `timeline` wants it,
    take `pool([observation], claims, rules).family`.
    """
    seen = list(observations)
    overbilled = sum(bool(o.measurement and o.measurement.overbilling) for o in seen)
    signalled = Counter(o.judgement.family for o in seen if o.judgement.family)
    if not signalled:
        return Pooled("inconclusive", None, None, "Nothing shows the maker.", len(seen), overbilled)
    family, replies = signalled.most_common(1)[0]
    named = claims and (claims[0].family or families_named(claims[0].name, rules.families))
    verdict: PooledVerdict = "consistent" if named else "unmasked"
    if any(o.judgement.verdict == "mismatch" for o in seen):
        verdict = "mismatch"
    sentence = f"Consistent with {family}, by the signals in {replies} of {len(seen)} replies."
    return Pooled(verdict, family, "signals", sentence, len(seen), overbilled)
