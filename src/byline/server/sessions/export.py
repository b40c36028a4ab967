"""A session as one JSON object, in the API's own terms."""

import msgspec

from byline.agent.session import load_timed
from byline.server import events, views
from byline.store import Database
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions.blobs import all_blobs
from byline.store.sessions.records import SessionInfo, find_session

_FACTS = ("id", "workspace", "title", "created", "updated", "parent", "private")


def exported(database: Database, info: SessionInfo) -> dict[str, object]:
    times, entries = load_timed(database, info.id)
    told = list(views.stored_events(info.id, entries))
    receipts = agents_receipts(database, info.id)
    children = (event.child for _, event in told if isinstance(event, events.SubagentEvent))
    return {name: getattr(info, name) for name in _FACTS} | {
        "events": [{"time": times[n - 1], **msgspec.to_builtins(event)} for n, event in told],
        "blobs": database.query(all_blobs, info.id),
        "receipts": [it for it in receipts if it.session == info.id],
        "subagents": [exported(database, find_session(database, child)) for child in children],
    }
