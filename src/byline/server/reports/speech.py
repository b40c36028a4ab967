"""Who heard a turn and who spoke its answer. Their receipts name no place in a transcript."""

from collections.abc import Iterable, Sequence

from byline.agent.entries import Entry, Spoken, UserMessage
from byline.core.conversation import Receipt
from byline.store import Database
from byline.store.ledger.receipts import find_receipts


def cited_by(entry: Entry) -> tuple[str, ...]:
    if type(entry) is UserMessage:
        return entry.heard_by
    return entry.receipts if type(entry) is Spoken else ()


def with_cited(
    database: Database, calls: Sequence[Receipt], entries: Iterable[Entry]
) -> list[Receipt]:
    """The calls that were made during some entries, with the transcriptions that they cite.

    A message is heard before it is stored, and so during the turn before its own.
    """
    own = {it.id: it for it in calls if it.purpose != "transcription"}
    for receipt in (it for entry in entries for it in cited_by(entry) if it not in own):
        own |= {it.id: it for it in find_receipts(database, receipt=receipt)}
    return sorted(own.values(), key=lambda it: it.time)
