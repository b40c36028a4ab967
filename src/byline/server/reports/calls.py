"""What is said of a model call, or of several together. No I/O."""

from collections.abc import Sequence

from byline.core.conversation import Receipt
from byline.llm.routing.fallback_reasons import fallback_in

_VERDICTS = {  # The gravest first.
    "mismatch": "MISMATCH: the fingerprints are those of another model, of the {} family",
    "unmasked": "fingerprints: unmasked as the {} family",
    "consistent": "fingerprints: consistent with {}",
    "inconclusive": "fingerprints: inconclusive",
}


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def cost_of(calls: Sequence[Receipt]) -> str:
    known = sum(call.cost or 0 for call in calls)
    if all(call.cost is not None for call in calls):
        return money(known)
    return f"at least {money(known)}" if known else "cost unknown"


def gravest(calls: Sequence[Receipt]) -> Receipt | None:
    """The call whose verdict stands for them all."""
    return next((call for word in _VERDICTS for call in calls if call.verdict == word), None)


def verdict_in_words(call: Receipt) -> str:
    served = f", served by {call.host}" if call.host not in (None, call.lane) else ""
    return _VERDICTS[call.verdict or "inconclusive"].format(call.family) + served


def latest_changes(calls: Sequence[Receipt]) -> list[str]:
    """A change recurs on each call with a new count in brackets. The last one stands."""
    return [*{it.partition(" (")[0]: it for call in calls for it in call.changes}.values()]


def fallback(call: Receipt) -> str | None:
    """Why the models ahead of this one in its route did not answer, if there were any."""
    return fallback_in(call.reason)
