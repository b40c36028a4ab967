"""Which models were shown a file: the index of transcripts, set against the receipts."""

import json
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from msgspec import Struct

from byline.agent.exposure import file_digests, holdings, indexing
from byline.agent.exposure.channels import ChannelSighting, channel_sightings
from byline.agent.exposure.holdings import Holding, Window
from byline.core.config import Home, Settings
from byline.core.conversation.receipt import UNSEEN_IMAGES
from byline.core.digests.matching import FileDigests, Matcher, pack
from byline.core.system.files import decode_text
from byline.sandbox.boundary import PathSet
from byline.sandbox.privacy.tree import identity_key
from byline.store import Database
from byline.store.channels.disclosures import deleted_counts
from byline.store.db.driver import Driver
from byline.store.ledger.captures import captured_requests
from byline.store.ledger.lane_verdicts import other_makers
from byline.store.ledger.mismatches import mismatched
from byline.store.ledger.sent import SentCall, SentCalls
from byline.store.sessions import exposure_index
from byline.store.sessions.exposure_index import Level, SessionOutline, SourceRow, TextRow

_TELLING_LINE = 24  # Characters. A shorter line could be in any request by chance.
_MOST_LINES = 200
_MOST_COMPARED_BYTES = 8 * 2**20  # Of a folder's files.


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
    mismatches: int = 0  # Those of the calls whose answers had another model's fingerprints.
    other_makers: tuple[str, ...] = ()  # That the model's evidence points to, and not its name.

    @property
    def model_in_words(self) -> str:
        others = " and ".join(self.other_makers)
        return f"{self.model} (consistent with {others})" if others else self.model


@dataclass
class Seen:
    """Who saw a file, and what could not be examined."""

    sightings: list[Sighting] = field(default_factory=list)
    outside: int = 0  # Calls of outside clients.
    deleted: int = 0  # Calls of sessions that are no longer there.
    uncompared: int = 0  # Files of a large folder, which were followed by name alone.
    channels: list[ChannelSighting] = field(default_factory=list)
    deleted_messages: int = 0  # To channels, from sessions that are no longer there.


def who_saw(path: Path, database: Database, settings: Settings) -> Seen:
    indexing.catch_up(database)
    return database.query(_who_saw, path, settings, _examine_captures(path, database))


def windows(
    sent: SentCalls, calls: list[SentCall], outline: SessionOutline, without_images: set[str]
) -> Iterator[tuple[SentCall, Window]]:
    voice_notes = dict(outline.voice_notes)
    for call in calls:
        if call.purpose == "transcription":  # It had no entry but a voice note's.
            if (place := voice_notes.get(call.receipt)) is not None:
                yield call, Window(None, place, place + 1, False, call.purpose)
            continue
        position = call.position or sent.length_at(call.session, call.time)
        if call.purpose == "synthesis":
            yield call, Window(None, 0, position, False, call.purpose)
            continue
        summarises, has_images = call.purpose == "summary", call.receipt not in without_images
        yield call, holdings.window(outline, position, summarises, has_images)


def holding_of(row: SourceRow) -> Holding:
    how = row.how
    if row.kind == "folder" and how != indexing.DAMAGED:
        how += " that was not traced"
    return Holding(row.level, how, row.form, row.first, row.last)


def _who_saw(driver: Driver, path: Path, settings: Settings, captured: dict[str, bool]) -> Seen:
    seen, sent = Seen(), SentCalls(driver)
    files, own = list(file_digests.files_at(path)), defaultdict(list)
    for row in _by_name(driver, path, [file for file, _ in files]):
        own[row.session].append(holding_of(row))
    compared = _within_budget([(status.st_size, file) for file, status in files])
    seen.uncompared = len(files) - len(compared)
    for session, holding in _by_content(driver, compared):
        own[session].append(holding)

    held = holdings.with_quotations(own, exposure_index.quotations(driver))
    seen.channels = list(channel_sightings(driver, path, compared, held))
    seen.deleted_messages = sum(count for _, count in deleted_counts(driver))
    has_images = any(it.form == "image" for each in held.values() for it in each)
    without_images = sent.changed_by(UNSEEN_IMAGES) if has_images else set()
    sessions = list(held)
    for start in range(0, len(sessions), 500):
        outlines = exposure_index.outlines(driver, batch := sessions[start : start + 500])
        for session, calls in sent.by_session(batch).items():
            seen.sightings += _sightings(
                windows(sent, calls, outlines[session], without_images), held[session]
            )
    examined = sent.among(captured)
    seen.outside = -len(examined)
    shown = Holding("shown", "a captured request", "text", 0, 0)
    everything = Window(None, 0, 1, True)
    seen.sightings += _sightings(
        ((it, everything) for it in examined if captured[it.receipt]), [shown]
    )
    wrong = {it.receipt for it in mismatched(driver)} if seen.sightings else set()
    others = other_makers(driver, settings, {it.model for it in seen.sightings})
    for sighting in seen.sightings:
        sighting.other_makers = others[sighting.model]
        sighting.mismatches = len(wrong.intersection(sighting.receipts))
    seen.sightings.sort(key=lambda it: it.first)
    for token, _, count in sent.without_transcript():
        if token:
            seen.outside += count
        else:
            seen.deleted += count
    return seen


def _sightings(calls: Iterator[tuple[SentCall, Window]], held: list[Holding]) -> list[Sighting]:
    """Each call is listed once, under the surest way in which it held the file."""
    held = sorted(held, key=lambda it: (holdings.rank(it), it.first))
    found: dict[object, Sighting] = {}
    for call, window in calls:
        best = None
        for holding in held:
            if best and holdings.rank(best) <= holdings.rank(holding):
                break
            best = holdings.surest([best, holdings.as_held(holding, window)])
        if best:
            who = call.model, call.lane, best.level, best.how, call.session, call.token
            if not (sighting := found.get(who)):
                sighting = found[who] = Sighting(*who, call.time, call.time, [])
            sighting.last = call.time
            sighting.receipts.append(call.receipt)
    return list(found.values())


def _by_name(driver: Driver, path: Path, files: list[Path]) -> list[SourceRow]:
    """By its path, and by what it or a file in it was called before or since."""
    name = os.fsencode(path).decode(errors="replace")
    is_target = PathSet([name], exact=True)
    rows = []
    for row in exposure_index.sources_at(driver, name, [str(it) for it in Path(name).parents]):
        if row.kind == "folder":
            if not PathSet(json.loads(row.barred or "[]"), exact=True)(name):
                rows.append(row)
        elif is_target(row.path):
            rows.append(row)
    identities = {*map(identity_key, files), *(row.identity or "" for row in rows)} - {""}
    renamed = exposure_index.sources_known_as(driver, identities)
    return rows + [row for row in renamed if not is_target(row.path)]


def _within_budget(sizes: list[tuple[int, Path]]) -> list[Path]:
    """The smallest first, and always one."""
    ordered = sorted(sizes)
    count = bisect_right(list(accumulate(size for size, _ in ordered)), _MOST_COMPARED_BYTES)
    return [file for _, file in ordered[: max(count, 1)]]


def _by_content(driver: Driver, files: list[Path]) -> Iterator[tuple[str, Holding]]:
    probes = []
    for file in files:
        found, needed = file_digests.of_file(file, every_run=True)
        if found:
            probes.append(FileDigests(str(file), pack(found), needed))
    if not probes:
        return
    matcher = Matcher(probes)
    for session, listed, digests in exposure_index.texts(driver):
        if not (places := matcher.places(digests)):
            continue
        start = 0
        for row in map(TextRow._make, json.loads(listed)):
            has_hit = bisect_right(places, row.end - 1) > bisect_right(places, start - 1)
            if has_hit and matcher.match(digests[8 * start : 8 * row.end]):
                yield session, Holding("shown", row.how, row.form, row.position, row.position)
            start = row.end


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


def missing_since_restore(home: Home) -> str | None:
    """A restore takes calls out of the store, and keeps what it replaced."""
    if not home.replaced.is_dir() or not any(home.replaced.iterdir()):
        return None
    return (
        "A backup has been restored, so calls made between the backup and the restore are not "
        f"counted. The store that has them is in {home.replaced}."
    )
