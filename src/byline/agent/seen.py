"""Which models were shown a file: every receipt, set against the transcript that it came from."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from byline.agent.entries import Entry
from byline.agent.exposure import Exposure, ExposureTracer, Level
from byline.agent.session import load_timed
from byline.core.conversation import Receipt
from byline.core.system.files import decode_text
from byline.llm.routing.handoff import UNSEEN_IMAGES
from byline.store import Database
from byline.store.ledger.captures import captured_requests
from byline.store.ledger.receipts import count_outside, find_receipts
from byline.store.sessions.records import list_sessions

_TELLING_LINE = 24  # Characters. A shorter line could be in any request by chance.
_MOST_LINES = 200


class Sighting(Struct):
    """One model's calls, in one session, that held the file in one way."""

    model: str
    lane: str
    exposure: Level
    how: str
    session: str | None
    token: str | None
    first: str
    last: str
    receipts: list[str]


@dataclass
class Seen:
    """Who saw a file, and how many calls could not be examined."""

    sightings: list[Sighting] = field(default_factory=list)
    outside: int = 0  # Calls of outside clients that could not be examined.
    deleted: int = 0  # Calls of sessions that are no longer there.


class Transcripts:
    """Sessions' transcripts, each read when it is first wanted."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._read: dict[str, tuple[list[str], list[Entry]]] = {}

    def entries(self, session: str) -> Sequence[Entry]:
        return self._load(session)[1]

    def length_at(self, session: str, time: str) -> int:
        return bisect_left(self._load(session)[0], time)

    def _load(self, session: str) -> tuple[list[str], list[Entry]]:
        if session not in self._read:
            self._read[session] = load_timed(self._database, session)
        return self._read[session]


def who_saw(path: Path, database: Database) -> Seen:
    transcripts, seen = Transcripts(database), Seen(outside=count_outside(database))
    tracer, captured = ExposureTracer(str(path), transcripts), _examine_captures(path, database)
    sessions = {info.id for info in list_sessions(database)}
    sightings: dict[object, Sighting] = {}
    for receipt in find_receipts(database, examinable=True):
        if receipt.status == "refused":
            continue
        if receipt.token:
            seen.outside -= receipt.id in captured
            found = Exposure("shown", "a captured request") if captured.get(receipt.id) else None
        elif receipt.session in sessions:
            found = _of_own_call(receipt, tracer, transcripts)
        else:
            seen.deleted += 1
            continue
        if found:
            who = (
                receipt.model,
                receipt.lane,
                found.level,
                found.how,
                receipt.session,
                receipt.token,
            )
            sighting = sightings.setdefault(who, Sighting(*who, receipt.time, receipt.time, []))
            sighting.last = receipt.time
            sighting.receipts.append(receipt.id)
    seen.sightings = list(sightings.values())
    return seen


def _of_own_call(
    receipt: Receipt, tracer: ExposureTracer, transcripts: Transcripts
) -> Exposure | None:
    assert receipt.session is not None
    position = receipt.position or transcripts.length_at(receipt.session, receipt.time)
    is_blind = receipt.purpose == "summary" or any(UNSEEN_IMAGES in it for it in receipt.changes)
    found = tracer.of_call(receipt.session, position, receipt.purpose == "summary")
    return None if found and found.is_image and is_blind else found


def _examine_captures(path: Path, database: Database) -> dict[str, bool]:
    """By receipt, whether the request holds a line of the file as it is now."""
    try:
        lines = decode_text(path.read_bytes()).splitlines() if path.is_file() else []
    except (OSError, UnicodeDecodeError):
        return {}
    telling = sorted({line.strip() for line in lines}, key=len)[-_MOST_LINES:]
    if not (telling := [line for line in telling if len(line) >= _TELLING_LINE]):
        return {}
    return {
        receipt: any(line in said for said in _texts(request) for line in telling)
        for receipt, request in captured_requests(database)
    }


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [text for each in inner for text in _texts(each)]
    return [value] if isinstance(value, str) else []
