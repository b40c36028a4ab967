"""A session as one JSON object, in the API's own terms."""

import msgspec

from byline.agent.session import load_entries
from byline.server import events, views
from byline.store import Database
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions.records import SessionInfo, find_session
from byline.store.sessions.transcripts import read_transcript

_FACTS = ("id", "workspace", "title", "created", "updated", "parent", "private")


def exported(database: Database, info: SessionInfo) -> dict[str, object]:
    told = list(views.lasting(info.id, load_entries(database, info.id)))
    times = [row.time for row in read_transcript(database, info.id)]
    receipts = agents_receipts(database, info.id)
    children = (event.child for _, event in told if isinstance(event, events.SubagentEvent))
    return {name: getattr(info, name) for name in _FACTS} | {
        "events": [{"time": times[n - 1], **msgspec.to_builtins(event)} for n, event in told],
        "receipts": [it for it in receipts if it.session == info.id],
        "subagents": [exported(database, find_session(database, child)) for child in children],
    }
