"""One verdict from many replies: those of a conversation, or of one lane and model name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.exact_counts import bear_out, fit_exactly, recounted_with
from byline.llm.fingerprints.names import families_named
from byline.llm.fingerprints.rules import Rules
from byline.llm.fingerprints.verdict import Judgement, NameClaim, hinted_at

if TYPE_CHECKING:
    from byline.llm.fingerprints.likelihood import Probabilities, Table

# `suspect` is the warning: counts alone go against the name. Only signals give `mismatch`.
PooledVerdict = Literal["consistent", "mismatch", "suspect", "unmasked", "inconclusive"]

# How probable counts must make a family. Many counts overstate it, since they are not independent.
_TO_NAME, _FEW, _TO_NAME_FROM_MANY = 0.85, 3, 0.95
_TO_WARN = 0.001  # How improbable they must make the family that is claimed.
# The others have models whose tokenizers cannot be had, so an unknown one says nothing of them.
_WELL_COVERED = frozenset(("anthropic", "google", "openai"))


class Observation(Struct, frozen=True):
    """What is known of one reply."""

    judgement: Judgement
    measurement: Measurement | None = None
    conversation: str | None = None


class Pooled(Struct, frozen=True):
    """The verdict on some replies together."""

    verdict: PooledVerdict
    family: str | None  # None if it cannot be told, or is a maker that is not known.
    basis: Literal["signals", "counts"] | None  # What the verdict rests on.
    sentence: str  # "Consistent with anthropic, by …", for people.
    replies: int
    overbilled: int = 0  # How many were billed for more tokens than their text can hold.


class _Counted(Struct, frozen=True):
    """What token counts say by themselves."""

    grounds: str = ""
    fitting: str | None = None  # The family that they match.
    family: str | None = None  # The same, if that is sure enough for a verdict.
    against_name: bool = False
    recounted_with: str | None = None  # A gateway with this tokenizer would give the same.
    possible: str | None = None  # The likeliest family, if they match it but may match others too.


def pool(
    observations: Iterable[Observation],
    claims: Sequence[NameClaim],
    rules: Rules,
    table: "Table | None" = None,
) -> Pooled:
    """Pools one reply, a conversation or a lane, oldest first, that went by the names in `claims`.

    It needs no tokenizers, and reads nothing but its built-in `table`. For each reply's own
    family, as `timeline` wants it, take `pool([observation], claims, rules).family`.
    """
    seen = list(observations)
    named = [families_named(c.name, rules.families) | {c.family or ""} - {""} for c in claims]
    claimed: set[str] = set().union(*named)
    agrees: PooledVerdict = "consistent" if named and named[0] else "unmasked"
    signalled = Counter(o.judgement.family for o in seen if o.judgement.family)
    mismatches = Counter(o.judgement.family for o in seen if o.judgement.verdict == "mismatch")
    # Signals outweigh a reply's counts, which a gateway may have made, but not other replies'.
    counted = _by_counts([o for o in seen if not o.judgement.family], claimed, table)
    overbilled = sum(bool(o.measurement and o.measurement.overbilling) for o in seen)

    def pooled(
        verdict: PooledVerdict,
        family: str | None,
        basis: Literal["signals", "counts"] | None,
        sentence: str,
    ) -> Pooled:
        if overbilled:
            sentence += (
                f" More tokens were billed than the text can hold in {_of(overbilled, len(seen))}"
                ", unless they were reasoning that was neither shown nor reported."
            )
        return Pooled(verdict, family, basis, sentence, len(seen), overbilled)

    if mismatches:
        against = f" The name is contradicted in {_of(mismatches.total(), len(seen))}."
        family = mismatches.most_common(1)[0][0]
        return pooled("mismatch", family, "signals", _signals(signalled, len(seen)) + against)
    if counted.against_name:
        sentence = (
            f"Consistent with {counted.family or 'a maker that is not known'} and not with "
            f"{' or '.join(sorted(claimed))}, by {counted.grounds} alone. "
            "A gateway that counts tokens itself can cause this."
            + (" Such gateways often use OpenAI's tokenizer." if counted.family == "openai" else "")
        )
        return pooled("suspect", counted.family, "counts", sentence)
    if signalled:
        family = signalled.most_common(1)[0][0]
        also = f" So are {counted.grounds}." if counted.family == family else ""
        return pooled(agrees, family, "signals", _signals(signalled, len(seen)) + also)
    if counted.family:
        sentence = f"Consistent with {counted.family}, by {counted.grounds} alone."
        if counted.family == "openai":
            sentence += " Any model can look so through a gateway that counts tokens itself."
        return pooled(agrees, counted.family, "counts", sentence)
    # This never goes against a name, since either kind of evidence is shared with other makers.
    if (likely := counted.possible) and claimed <= {likely} and _all_hint_at(likely, seen, rules):
        sentence = (
            f"Consistent with {likely}, by a field that few others send and {counted.grounds}. "
            "Neither would settle it alone."
        )
        return pooled(agrees, likely, "counts", sentence)
    if counted.recounted_with:
        sentence = (
            f"No signal shows the maker. {counted.grounds.capitalize()} fit OpenAI's tokenizer "
            f"{counted.recounted_with} with no template, as they would for any model behind "
            "a gateway that counts tokens itself."
        )
        return pooled("inconclusive", None, None, sentence)
    if counted.grounds:
        sentence = f"No signal shows the maker, and {counted.grounds} do not settle it."
        leaning = f" They lean to {counted.fitting}." if counted.fitting else ""
        return pooled("inconclusive", None, None, sentence + leaning)
    return pooled("inconclusive", None, None, "Nothing shows the maker.")


def family_by_counts(observations: Sequence[Observation]) -> str | None:
    """Whatever their signals say, and though a gateway may have made the counts."""
    return _by_counts(observations, set(), None).fitting


def _by_counts(seen: Sequence[Observation], claimed: set[str], table: "Table | None") -> _Counted:
    measured = [o.measurement.counts for o in seen if o.measurement and o.measurement.counts]
    if not measured:
        return _Counted()
    from byline.llm.fingerprints import likelihood  # It loads numpy.

    table = table or likelihood.built_in_table()
    counts = likelihood.telling((count for counts in measured for count in counts), table)
    if not counts:
        return _Counted()
    found = likelihood.probabilities(counts, table)
    enough = _TO_NAME if len(counts) <= _FEW else _TO_NAME_FROM_MANY
    probable = (name for name, chance in found.families.items() if chance >= enough)
    family = next((name for name in probable if bear_out(counts, name, table)), None)
    possible = max(found.families, key=lambda name: found.families[name], default=None)
    if family or not (possible and fit_exactly(counts, possible, table)):
        possible = family
    grounds = f"the token counts of {_replies(len(measured))}"
    counted = _Counted(grounds, fitting=family, possible=possible)
    if family in claimed:
        return replace(counted, family=family)
    if tokenizer := recounted_with(counts):
        return replace(counted, recounted_with=tokenizer)
    if not claimed:
        return replace(counted, family=family)
    # Only Claude's tool calls follow a known rule. Others' vary with their arguments.
    if "anthropic" not in (family, *claimed):
        counts = [count for count in counts if "call" not in count.kind]
        found = likelihood.probabilities(counts, table) if counts else found
    if len(counts) > 1 and _honest(claimed, family, found) < _TO_WARN:  # One may be chance.
        return replace(counted, family=family, against_name=True)
    return counted


def _all_hint_at(family: str, seen: Sequence[Observation], rules: Rules) -> bool:
    counted = {o.judgement for o in seen if o.measurement and o.measurement.counts}
    return all(family in hinted_at(judgement, rules) for judgement in counted)


def _honest(claimed: set[str], family: str | None, found: "Probabilities") -> float:
    """The probability that the name is true, where counts fit `family` or no known one."""
    if claimed <= _WELL_COVERED & found.families.keys():
        return sum(found.families[name] + found.resembling[name] for name in claimed)
    others = sum(chance for name, chance in found.families.items() if name not in claimed)
    return 1 - others if family else 1


def _signals(signalled: Counter[str], replies: int) -> str:
    (family, times), *others = signalled.most_common() or [("another maker", 0)]
    rest = "".join(f", and with {other} in {count}" for other, count in others)
    return f"Consistent with {family}, by the signals in {_of(times, replies)}{rest}."


def _of(some: int, replies: int) -> str:
    return _replies(1) if replies == 1 else f"{some} of {_replies(replies)}"


def _replies(number: int) -> str:
    return "1 reply" if number == 1 else f"{number} replies"
