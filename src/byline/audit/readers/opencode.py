"""opencode's exports and its database. Its messages' ids are its own, and so are no evidence."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from byline.audit.databases import Tables, parsed
from byline.audit.log import Log
from byline.audit.notes import ODD_RECORD
from byline.audit.readers import samples
from byline.audit.readers.forks import is_before
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, obj, objects, text

_PARTS = """
SELECT m.rowid, m.id, m.session_id, s.parent_id, m.data, p.data
FROM message m JOIN part p ON p.message_id = m.id LEFT JOIN session s ON s.id = m.session_id
ORDER BY m.rowid
"""


def recognises(record: Json) -> bool:
    return text(obj(record.get("info")).get("id")).startswith("ses_") and "messages" in record


def read_export(log: Log) -> Iterator[Response]:
    for line, export in log.objects():
        session = obj(export.get("info"))
        for message in objects(export.get("messages")):
            info, parts = obj(message.get("info")), objects(message.get("parts"))
            if info.get("role") == "assistant" and parts:
                where = log.line_of(info.get("id"), line)
                response = _response(where, session.get("id"), session.get("parentID"), info, parts)
                began = obj(session.get("time")).get("created")
                response.inherited = is_before(response.time, began)
                yield response
            elif info.get("role") not in ("assistant", "user"):
                log.skip(ODD_RECORD, line)


def read_tables(tables: Tables) -> Iterator[Response]:
    has_times = tables.has("session", "id", "time_created")
    began = dict(tables.run("SELECT id, time_created FROM session")) if has_times else {}
    for (row, own, session, parent, data), rows in groupby(tables.run(_PARTS), lambda r: r[:5]):
        if not isinstance(info := parsed(data), dict):
            tables.notes.skip(tables.name, "a message that is not JSON", row)
        elif info.get("role") == "assistant":
            parts = objects([parsed(part) for *_, part in rows])
            response = _response(row, session, parent, info | {"id": own}, parts)
            response.inherited = is_before(response.time, began.get(session))
            yield response
        elif info.get("role") != "user":
            tables.notes.skip(tables.name, ODD_RECORD, row)


def _response(line: int, session: Any, parent: Any, info: Json, parts: list[Json]) -> Response:
    marks = Marks()
    marks.take_parts([{**part, "id": None} for part in parts])
    sample = partial(samples.of_opencode, parts, marks, obj(info.get("tokens")))
    return Response(
        line,
        label(session),
        label(info.get("id")),
        claiming(info.get("modelID")),
        marks,
        obj(info.get("time")).get("created"),
        label(parent),
        bool(parent),
        sample=sample if info.get("finish") == "stop" else None,
        lane=label(info.get("providerID")),
        # A fork gives its copies new ids, and keeps their times.
        key=hash(
            (str(obj(info.get("time")).get("created")), str(info.get("modelID")), *marks.call_ids)
        ),
    )
