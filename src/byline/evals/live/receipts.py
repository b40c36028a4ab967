"""What the receipts of a live check show: who answered, and what is unknown. No I/O."""

import json
import re
from collections.abc import Callable, Sequence

from byline.core.catalog import Price
from byline.core.conversation import Receipt
from byline.evals.live.remedies import model_config
from byline.evals.live.report import CheckResult, Remedy
from byline.llm.fingerprints.names import last_part
from byline.llm.routing import Choice

# What a host adds to a name without meaning another model.
_SNAPSHOT = re.compile(r"-\d{4}-\d\d-\d\d|-\d\d-\d{4}|-\d{3,}\b|[-:](latest|preview|free)|\.gguf$")


def served_model(
    receipts: Sequence[Receipt], choice: Choice, redact: Callable[[str], str]
) -> CheckResult:
    """`redact` is for the names that the host gave."""
    names = list(dict.fromkeys(it.reported for it in receipts if it.reported))
    served = f"served as {', '.join(map(redact, names))}" if names else "the host names no model"
    if wrong := next((it for it in receipts if it.verdict == "mismatch"), None):
        summary = f"another model answered: {served}, with the fingerprints of {wrong.family}"
        advice = "The host, or a gateway, serves another model under this name. See the evidence:"
        remedy = Remedy(advice, f"byline receipts {wrong.id}")
        return CheckResult("model", "fault", summary, remedy=remedy)
    judged = next((it for it in receipts if it.verdict in ("consistent", "unmasked")), None)
    verdict = f"{judged.verdict} ({judged.family})" if judged else "inconclusive"
    summary = f"{served}; fingerprints: {verdict}"
    asked = [_name_parts(it) for it in (choice.upstream, choice.priced_as, *choice.also)]
    others = [it for it in names if _name_parts(it) not in asked]
    if others and choice.lane.kind != "local":  # The embedded server is given its file by Byline.
        remedy = Remedy(
            "If you expect that, as with a deployment or an alias, say which model it is:",
            config=model_config(choice, f"like = {json.dumps(last_part(redact(others[0])))}"),
        )
        return CheckResult("model", "warning", f"not the name asked for: {summary}", remedy=remedy)
    return CheckResult("model", "ok", summary)


def usage(receipts: Sequence[Receipt]) -> CheckResult:
    missing = sum(not it.usage.prompt for it in receipts)
    if not missing:
        return CheckResult("usage", "ok", "every reply counted its tokens")
    advice = (
        "The cost of such a call is unknown, and budgets go by a guess. Turn on usage reporting "
        "in the server or gateway."
    )
    summary = f"{missing} of {len(receipts)} replies did not count their tokens"
    return CheckResult("usage", "warning", summary, remedy=Remedy(advice))


def price(known: Price | None, choice: Choice, receipts: Sequence[Receipt]) -> CheckResult:
    is_guessed = any(change.startswith("priced it as") for it in receipts for change in it.changes)
    if is_guessed:
        remedy = Remedy(
            "Costs and limits go by that guess. Give its own dollars per million tokens:",
            config=model_config(choice, "price = { input = DOLLARS, output = DOLLARS }"),
        )
        summary = f"unknown, so taken to be that of {choice.priced_instead()}"
        return CheckResult("price", "warning", summary, remedy=remedy)
    if any(it.cost is not None for it in receipts) and not choice.own_price():
        return CheckResult("price", "ok", "given by the lane")
    if known and not (known.input or known.output):
        return CheckResult("price", "ok", "free")
    if known:
        summary = f"${known.input:g} in and ${known.output:g} out, per million tokens"
        return CheckResult("price", "ok", summary)
    if choice.lane.first_party or choice.lane.host.auth == "login":
        whose = "your own server" if choice.lane.first_party else "a subscription"
        return CheckResult("price", "skipped", f"{whose} has no price per token")
    remedy = Remedy(
        "A turn's cost limit cannot stop this model. Give its dollars per million tokens:",
        config=model_config(choice, "price = { input = DOLLARS, output = DOLLARS }"),
    )
    return CheckResult("price", "warning", "unknown", remedy=remedy)


def context(tokens: int | None, choice: Choice) -> CheckResult:
    if tokens:
        return CheckResult("context", "ok", f"taken to be {tokens:,} tokens")
    remedy = Remedy(
        "Byline cannot tell when a conversation needs a summary. Give the model's window:",
        config=model_config(choice, "context = TOKENS"),
    )
    return CheckResult("context", "warning", "unknown", remedy=remedy)


def _name_parts(name: str) -> list[str]:
    """Sorted, since a reseller may write claude-4.6-sonnet for claude-sonnet-4-6."""
    return sorted(re.findall(r"[a-z]+|\d+", _SNAPSHOT.sub("", last_part(name))))
