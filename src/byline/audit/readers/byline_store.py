"""Byline's own store. The proxy judged each reply while it had the whole of it, so that stands."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, get_args

import msgspec

from byline.audit.databases import Tables, parsed
from byline.audit.notes import ODD_RECORD
from byline.audit.readers import samples
from byline.audit.response import Response, claiming
from byline.llm.fingerprints import Judgement, Marks
from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.samples import Sample
from byline.llm.fingerprints.verdict import SIGNED_AS, Verdict
from byline.llm.providers.wire import Json, count, obj, objects, text

_JUDGED = "c.verdict, c.family, c.host, c.evidence"
_NUMBERS = "(SELECT numbers FROM measurements m WHERE m.receipt = o.receipt)"
_ANSWERS = """
SELECT o.rowid, o.receipt, o.session, o.parent_session, o.model, o.time, t.entry, {judged},
    c.reported, c.output, coalesce(c.changes, o.changes), {numbers}
FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
LEFT JOIN transcript t ON t.receipt = o.receipt
WHERE o.entry = 'opened' AND c.status = 'ok' AND (c.output > 0 OR c.reported IS NOT NULL)
ORDER BY o.rowid
"""


def read(tables: Tables) -> Iterator[Response]:
    judged = _JUDGED if tables.has("ledger", "verdict") else "NULL, NULL, NULL, NULL"
    numbers = _NUMBERS if tables.has("measurements", "receipt", "numbers") else "NULL"
    for *found, reported, output, changes, measured in tables.run(
        _ANSWERS.format(judged=judged, numbers=numbers)
    ):
        row, receipt, session, parent, model, time, entry, verdict, family, host, evidence = found
        answer = obj(parsed(entry))
        marks = _marks(_parts(answer))
        response = Response(
            row, session, receipt, claiming(model), marks, time, parent, bool(parent)
        )
        marks.reported, response.lane = text(reported), text(model).partition("/")[0]
        response.measurement, response.hides_reasoning = _measurement(measured), True
        if can_be_counted(answer, changes):
            response.sample = partial(sample_of, answer, count(output))
        if verdict in get_args(Verdict):
            listed = parsed(evidence)
            words = tuple(map(text, listed)) if isinstance(listed, list) else ()
            signed = [w.removeprefix(SIGNED_AS) for w in words if w.startswith(SIGNED_AS)]
            response.judgement = Judgement(verdict, family, host, words, *signed[:1])
        yield response


def probes(tables: Tables) -> Iterator[Probe]:
    """Those that ended."""
    if not tables.has("probes", "outcome", "result"):
        return
    for row, result in tables.run("SELECT rowid, result FROM probes WHERE outcome != 'failed'"):
        try:
            yield msgspec.json.decode(result, type=Probe)
        except (msgspec.DecodeError, TypeError):
            tables.notes.skip(tables.name, ODD_RECORD, row)


def can_be_counted(answer: Json, changes: Any) -> bool:
    """A change on its receipt can mean that a transcript's entry is not what the model wrote.

    Older entries do not say how much of their bill was reasoning.
    """
    return answer.get("stop") == "end" and "reasoning_tokens" in answer and not parsed(changes)


def sample_of(answer: Json, billed: int) -> Sample:
    parts = _parts(answer)
    return samples.of_parts(parts, _marks(parts), billed, count(answer.get("reasoning_tokens")))


def _parts(answer: Json) -> list[Json]:
    return objects(obj(answer.get("message")).get("parts"))


def _measurement(numbers: Any) -> Measurement | None:
    with suppress(msgspec.DecodeError, TypeError):
        return msgspec.json.decode(numbers, type=Measurement) if numbers else None
    return None


def _marks(parts: list[Json]) -> Marks:
    """Only the agent's own sessions have a transcript."""
    marks = Marks()
    for part in parts:
        if part.get("type") == "tool_call":
            marks.take_call_id(part.get("id"))
        elif part.get("type") == "reasoning":
            form, has_text = part.get("form"), bool(part.get("text"))
            marks.sealed |= form == "encrypted"
            marks.summarises |= has_text and form in ("summary", "encrypted")
            marks.thinks |= has_text
        marks.take_parts(obj(part.get("native")).get("fields"))
    return marks
