"""Byline's own store. The proxy judged each reply while it had the whole of it, so that stands."""

from collections.abc import Iterator
from typing import get_args

from byline.audit.databases import Tables, parsed
from byline.audit.response import Response, claiming
from byline.llm.fingerprints import Judgement, Marks
from byline.llm.fingerprints.verdict import SIGNED_AS, Verdict
from byline.llm.providers.wire import obj, objects, text

_JUDGED = "c.verdict, c.family, c.host, c.evidence"
_ANSWERS = """
SELECT o.rowid, o.receipt, o.session, o.parent_session, o.model, o.time, t.entry, {judged}
FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
LEFT JOIN transcript t ON t.receipt = o.receipt
WHERE o.entry = 'opened' AND c.status = 'ok' AND (c.output > 0 OR c.reported IS NOT NULL)
ORDER BY o.rowid
"""


def read(tables: Tables) -> Iterator[Response]:
    judged = _JUDGED if tables.has("ledger", "verdict") else "NULL, NULL, NULL, NULL"
    for found in tables.run(_ANSWERS.format(judged=judged)):
        row, receipt, session, parent, model, time, entry, verdict, family, host, evidence = found
        response = Response(
            row, session, receipt, claiming(model), _marks(entry), time, parent, bool(parent)
        )
        if verdict in get_args(Verdict):
            listed = parsed(evidence)
            words = tuple(map(text, listed)) if isinstance(listed, list) else ()
            signed = [w.removeprefix(SIGNED_AS) for w in words if w.startswith(SIGNED_AS)]
            response.judgement = Judgement(verdict, family, host, words, *signed[:1])
        yield response


def _marks(entry: str | None) -> Marks:
    """Only the agent's own sessions have a transcript."""
    marks = Marks()
    for part in objects(obj(obj(parsed(entry)).get("message")).get("parts")):
        if part.get("type") == "tool_call":
            marks.take_call_id(part.get("id"))
        elif part.get("type") == "reasoning":
            form, has_text = part.get("form"), bool(part.get("text"))
            marks.sealed |= form == "encrypted"
            marks.summarises |= has_text and form in ("summary", "encrypted")
            marks.thinks |= has_text
        marks.take_parts(obj(part.get("native")).get("fields"))
    return marks
