"""Bylines: the lines under an answer that say which model wrote it, why, and at what cost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from byline.core.conversation import Receipt, Usage
from byline.core.speech import SPEECH_PURPOSES
from byline.core.text import plural
from byline.server.reports.calls import cost_of, gravest, latest_changes, verdict_in_words


def bylines(receipts: Sequence[Receipt]) -> Iterator[str]:
    """One byline for each run of calls to the same model. A subagent's follow its parent's."""
    yield from _speech([it for it in receipts if it.purpose == "transcription"], "heard by")
    originals, runs = working_calls(receipts), 0
    for session in dict.fromkeys(receipt.session for receipt in originals):
        own = (receipt for receipt in originals if receipt.session == session)
        for _, run in groupby(own, key=lambda it: (it.model, it.purpose == "summary")):
            runs += 1
            yield from _byline(list(run))
    if runs > 1:
        yield f"  in all: {total(originals)}"
    yield from _speech([it for it in receipts if it.purpose == "synthesis"], "spoken by")
    sent = (it for it in receipts if it.copies and it.status != "refused")
    for (model, reason), count in Counter((it.model, _why_copied(it)) for it in sent).items():
        yield f"— also sent to {model}, {reason} ({plural(count, 'call')})"


def working_calls(receipts: Sequence[Receipt]) -> list[Receipt]:
    """Those that a turn's total counts. Speech and shadows have lines of their own."""
    return [it for it in receipts if not it.copies and it.purpose not in SPEECH_PURPOSES]


def total(calls: Sequence[Receipt]) -> str:
    """The time is that of the calls, without the tools' or the user's."""
    unpriced = sum(call.cost is None and call.status == "ok" for call in calls)
    counted = plural(len(calls), "call") + (f", {unpriced} with no price" if unpriced else "")
    return " · ".join((counted, cost_of(calls), _seconds(calls)))


def _speech(receipts: Sequence[Receipt], role: str) -> Iterator[str]:
    for model in dict.fromkeys(it.model for it in receipts):
        calls = [it for it in receipts if it.model == model]
        statuses = {it.status for it in calls}
        did = (
            "not sent to"
            if statuses == {"refused"}
            else "sent to"
            if statuses <= {"refused", "error"}
            else role
        )
        figures = _counted(calls), cost_of(calls), _seconds(calls)
        yield f"— {did} {model} · lane {calls[0].lane} · {' · '.join(figures)}"
        yield from (f"  changed: {change}" for change in latest_changes(calls))


def _counted(calls: Sequence[Receipt]) -> str:
    statuses = [call.status for call in calls if call.status != "ok"]
    failures = "".join(f", {statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    return f"{plural(len(calls), 'call')}{failures}"


def _seconds(calls: Sequence[Receipt]) -> str:
    return f"{sum(call.duration_ms or 0 for call in calls) / 1000:.1f} s"


def _why_copied(call: Receipt) -> str:
    return f"a shadow in the experiment {call.experiment}" if call.experiment else "in a replay"


def _byline(calls: list[Receipt]) -> Iterator[str]:
    first = calls[0]
    role = f"subagent {first.session}: " if first.parent_session else ""
    if first.purpose == "summary":
        role += "summary: "
    yield f"— {role}{first.model} · lane {first.lane} · chosen because {first.reason}"

    if first.experiment:
        yield f"  experiment {first.experiment} · arm {first.arm}"
    usage = sum((call.usage for call in calls), Usage())
    cached = f" ({usage.cache_read:,} cached)" if usage.cache_read else ""
    figures = (
        _counted(calls),
        f"{usage.prompt:,} tokens in{cached}, {usage.output:,} out",
        cost_of(calls),
        _seconds(calls),
    )
    yield "  " + " · ".join(figures)

    for reported in dict.fromkeys(call.reported for call in calls):
        if reported and reported != first.model.partition("/")[2]:
            yield f"  the provider calls it {_one_line(reported)}"
    if worst := gravest(calls):
        yield f"  {verdict_in_words(worst)}"
        if worst.verdict == "mismatch":
            yield from (f"    {sign}" for sign in worst.evidence)
    for change in latest_changes(calls):
        yield f"  changed: {change}"


def _one_line(text: str) -> str:
    """A provider's words must not pass for a line of the byline."""
    line = " ".join(text.split())
    return line if len(line) <= 100 else f"{line[:99]}…"
