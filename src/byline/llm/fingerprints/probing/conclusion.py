"""From a probe's counts to its result: against the model's name, and against the last probe."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from byline.llm.fingerprints.probing.fitting import Fit, count_alike, fit
from byline.llm.fingerprints.probing.result import Probe, Sample
from byline.llm.fingerprints.probing.table import ProbeTable

_TEMPLATE_DRIFT = 8
_EARLIER = {
    "unknown": "an unknown tokenizer",
    "mixed": "mixed counts",
    "invented": "invented counts",
    "no_usage": "no counts",
}


def conclude(
    probe: Probe,
    claimed: Collection[str],
    earlier: Probe | None,
    repeated: Sequence[Sample],
    table: ProbeTable,
) -> Probe:
    """`claimed` has the families in the model's name. `repeated` has `earlier`'s phrases again."""
    found = fit(probe.samples, table)
    is_foreign = (set(claimed).isdisjoint(table.families_of((it,))) for it in found.tokenizers)
    disagrees = bool(claimed) and any(is_foreign)
    if found.outcome == "inconclusive":
        earlier = None
    changed = earlier is not None and _has_changed(found, earlier, repeated, table)
    sentences = [
        _what_was_found(found, len(probe.samples), table),
        _against_the_name(found, claimed, disagrees, table),
        _against_earlier(found, earlier, changed) if earlier else "",
    ]
    return replace(
        probe,
        outcome=found.outcome,
        sentence=" ".join(filter(None, sentences)),
        tokenizers=found.tokenizers,
        families=table.families_of(found.tokenizers),
        template_tokens=found.template_tokens,
        disagrees=disagrees,
        changed=changed,
        compared_with=earlier.id if earlier else None,
        finding=disagrees or changed or found.outcome in ("mixed", "invented"),
    )


def _has_changed(found: Fit, earlier: Probe, repeated: Sequence[Sample], table: ProbeTable) -> bool:
    if repeated:
        return not count_alike(earlier.samples, repeated)
    before = Fit(earlier.outcome, earlier.tokenizers)
    if (refitted := fit(earlier.samples, table)).outcome == "named":
        before = refitted  # The table may have gained or renamed its tokenizer since.
    if found.outcome == before.outcome == "named":
        return found.tokenizers != before.tokenizers
    return found.outcome != before.outcome


def _what_was_found(found: Fit, calls: int, table: ProbeTable) -> str:
    counts = f"The prompt counts of {calls} calls"
    names = " and ".join(
        f"{it} ({', '.join(table.families_of((it,))) or 'no known maker'})"
        for it in found.tokenizers
    )
    match found.outcome:
        case "named" if found.template_tokens is None:
            return (
                f"{counts} are consistent with the tokenizer {names}, though not all with one "
                "template: the lane may use more than one server or model."
            )
        case "named":
            return (
                f"{counts} are consistent with the tokenizer {names}, and no other that is known."
            )
        case "unknown":
            return (
                f"{counts} are steady, and consistent with a tokenizer that Byline does not know."
            )
        case "mixed" if found.tokenizers:
            others = " and another" if len(found.tokenizers) == 1 else ""
            return f"{counts} are consistent with a mix of two tokenizers: {names}{others}."
        case "mixed":
            return (
                f"{counts} differ for the same words, which is consistent with a mix of models or "
                "of servers, or with made-up counts."
            )
        case "invented":
            return f"{counts} are consistent with made-up usage: {found.reason}."
        case "no_usage":
            return "The lane reported no prompt tokens, so its tokenizer cannot be told."
    return f"{counts} tell nothing: {found.reason}."


def _against_the_name(
    found: Fit, claimed: Collection[str], disagrees: bool, table: ProbeTable
) -> str:
    makers = " or ".join(sorted(claimed))
    if disagrees:
        return (
            f"That disagrees with the name, which claims {makers}: either another model answers, "
            "or a gateway counts the tokens itself."
        )
    if found.outcome == "named" and claimed:
        return "That agrees with the maker that the name claims."
    own = [it.name for it in table.tokenizers if not set(claimed).isdisjoint(it.families)]
    if found.outcome == "unknown" and own:
        return (
            f"The name claims {makers}, and they do not fit {' or '.join(own)}: it may be another "
            "maker's model, or one with a newer tokenizer."
        )
    return ""


def _against_earlier(found: Fit, earlier: Probe, changed: bool) -> str:
    then = f"the probe of {earlier.time[:10]}"
    if changed and found.outcome == earlier.outcome == "unknown":
        return f"It has changed since {then}, whose words it now counts differently."
    if changed:
        before = _EARLIER.get(earlier.outcome) or earlier.tokenizers[0]
        return f"It has changed since {then}, which found {before}."
    now, before_tokens = found.template_tokens, earlier.template_tokens
    # A date in a template moves it by a few tokens.
    if now is not None and before_tokens is not None and abs(now - before_tokens) > _TEMPLATE_DRIFT:
        return (
            f"The tokenizer is that of {then}, but the lane now adds {now} tokens to a message, "
            f"where it added {before_tokens}."
        )
    return f"No change shows since {then}."
