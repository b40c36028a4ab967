"""What a lane, a vendor, a model or a channel has been shown."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from byline.agent.exposure import channels, holdings, indexing
from byline.agent.exposure.holdings import Holding, Window
from byline.agent.exposure.seen import holding_of, windows
from byline.core import catalog
from byline.core.config import Settings
from byline.core.conversation.receipt import UNSEEN_IMAGES
from byline.core.errors import UsageError
from byline.llm.routing.switches import covered, target_for
from byline.store import Database
from byline.store.channels.disclosures import Disclosure, deleted_counts
from byline.store.db.driver import Driver
from byline.store.ledger import policies
from byline.store.ledger.lane_verdicts import Attribution, attributed_to
from byline.store.ledger.mismatches import MismatchCount, counted, mismatched
from byline.store.ledger.sent import SentCall, SentCalls
from byline.store.sessions import exposure_index
from byline.store.sessions.exposure_index import Kind, Level
from byline.store.sessions.records import descendants, titles

HeldBySource = dict[tuple[Kind, str], list[Holding]]

_SENT_FOR = {"transcription": "your audio", "synthesis": "the text of answers"}


class ShownItem(Struct, frozen=True, omit_defaults=True):
    """A file, an upload, a site, an app, a message, a calendar, part of a call, or a folder."""

    kind: Kind
    exposure: Level
    how: str
    session: str
    model: str  # The first to have it so,
    first: str  # and when.
    path: str | None = None
    name: str | None = None  # Of whatever has no path.


class ShownConversation(Struct, frozen=True):
    """A conversation that the target took part in, and so was shown what was said in."""

    session: str
    title: str
    models: list[str]
    calls: int
    first: str
    last: str
    items: list[ShownItem]
    mismatches: int
    channel: str | None = None  # If so, it has no `models`, and `calls` counts messages.


class Shown(Struct, frozen=True):
    """All that one target has been shown. It is the JSON of `GET /api/seen`."""

    target: str
    conversations: list[ShownConversation]  # The latest first.
    outside: int  # These two count calls that could not be examined.
    deleted: int
    # Of its own models, and of any other whose answers had its fingerprints.
    mismatches: list[MismatchCount]
    deleted_messages: int = 0  # To channels, from sessions that are no longer there.
    # Models of other names that are included, since their pooled evidence points to the target.
    attributed: tuple[Attribution, ...] = ()


def shown_to(
    database: Database, typed: str, settings: Settings, start: int = 0, end: int | None = None
) -> Shown:
    """With the conversations from `start` to `end`, counted from the latest."""
    indexing.catch_up(database)
    return database.query(_shown_to_either, typed, settings, slice(start, end))


def _shown_to_either(driver: Driver, typed: str, settings: Settings, wanted: slice) -> Shown:
    """A channel and a lane may have one name, and then both are meant."""
    if not (names := channels.channels_named(driver, typed, settings)):
        return _shown_to(driver, typed, settings, wanted)
    try:
        shown = _shown_to(driver, typed, settings, slice(wanted.stop))
    except UsageError:
        shown = Shown(typed.strip().lower(), [], 0, 0, [])
    found = [it for key, it in channels.by_conversation(driver).items() if key[0] in names]
    found.sort(key=lambda messages: messages[-1].time, reverse=True)
    index = _Index(driver)
    both = [*shown.conversations, *(_sent_to(driver, index, it) for it in found[: wanted.stop])]
    both.sort(key=lambda it: it.last, reverse=True)
    deleted = sum(count for name, count in deleted_counts(driver) if name in names)
    return replace(shown, conversations=both[wanted], deleted_messages=deleted)


def _sent_to(driver: Driver, index: "_Index", messages: list[Disclosure]) -> ShownConversation:
    channel, session = messages[0].channel, messages[0].session
    who, written = channels.PREFIX + channel, channels.written_there(driver, messages)
    files = {it.path: it.time for it in reversed(messages) if it.path}
    items = [
        ShownItem("file", "shown", channels.AS_A_FILE, session, who, time, path=path)
        for path, time in files.items()
    ]
    own = index.of(session)
    by_subagents: HeldBySource = defaultdict(list)
    for subagent in descendants(driver, session) if channels.has_question(messages) else ():
        for source, held in index.of(subagent).items():
            by_subagents[source] += held
    for kind, path in sorted({*own, *by_subagents}):
        held = own.get((kind, path), [])
        found = channels.as_disclosed(held, by_subagents[kind, path], messages, written)
        if found and path not in files:
            where = {"path": path} if kind in ("file", "folder") else {"name": path}
            items.append(
                ShownItem(kind, found[0].level, found[0].how, session, who, found[1], **where)
            )
    title, times = titles(driver, [session]).get(session, ""), (messages[0].time, messages[-1].time)
    return ShownConversation(session, title, [], len(messages), *times, items, 0, channel)


def _shown_to(driver: Driver, typed: str, settings: Settings, wanted: slice) -> Shown:
    sent = SentCalls(driver)
    used, unexamined = sent.models_by_session(), sent.without_transcript()
    called = {model for _, model, _ in used} | {model for _, model, _ in unexamined}
    target, models = _models_of(typed, called, settings)
    for then in policies.every(driver).values():  # A model may have had another vendor or host.
        models.update(covered(target, called, then))
    # The maker whose fingerprints an answer has was sent the request, whatever the lane is called.
    maker = target.removeprefix("vendor:")
    wrong = [it for it in mismatched(driver) if it.model in models or it.family == maker]
    models.update(it.model for it in wrong)
    attributed = tuple(attributed_to(driver, settings, maker, called - models))
    models.update(it.model for it in attributed)
    wrong_receipts = {it.receipt for it in wrong}
    latest = sorted(
        ((time, it) for it, model, time in used if model in models and it), reverse=True
    )
    outlines = exposure_index.outlines(driver, {session for _, session in latest})
    sessions = [it for it in dict.fromkeys(it for _, it in latest) if it in outlines][wanted]
    named, without_images = titles(driver, sessions), sent.changed_by(UNSEEN_IMAGES)
    index, conversations = _Index(driver), []
    for session in sessions:
        calls = [it for it in sent.by_session([session])[session] if it.model in models]
        requests = list(windows(sent, calls, outlines[session], without_images))
        items = [*_speech(calls), *_items(index.of(session), requests)]
        facts = sorted({it.model for it in calls}), len(calls), calls[0].time, calls[-1].time
        count = sum(it.receipt in wrong_receipts for it in calls)
        conversations.append(ShownConversation(session, named[session], *facts, items, count))
    outside = sum(count for token, model, count in unexamined if token and model in models)
    deleted = sum(count for token, model, count in unexamined if not token and model in models)
    return Shown(target, conversations, outside, deleted, counted(wrong), attributed=attributed)


def _models_of(typed: str, called: set[str], settings: Settings) -> tuple[str, set[str]]:
    """A lane may have left the settings since. Its models are then known by their names alone."""
    word = typed.strip().lower()
    models = set()
    for name in called:
        lane, _, model_id = name.lower().partition("/")
        vendor = (catalog.family(model_id.rpartition("/")[2]).vendor or "").lower()
        if word in (
            name.lower(),
            lane,
            f"lane:{lane}",
            model_id,
            vendor or lane,
            f"vendor:{vendor}",
        ):
            models.add(name)
    try:
        word = target_for(typed, settings)
    except UsageError:
        if not models:
            raise
    return word, models.union(covered(word, called, settings))


def _speech(calls: list[SentCall]) -> Iterator[ShownItem]:
    for purpose, name in _SENT_FOR.items():
        if call := next((it for it in calls if it.purpose == purpose), None):
            yield ShownItem(
                "call", "shown", purpose, call.session, call.model, call.time, name=name
            )


def _items(sources: HeldBySource, calls: list[tuple[SentCall, Window]]) -> Iterator[ShownItem]:
    for (kind, path), held in sorted(sources.items()):
        best: tuple[Holding, SentCall] | None = None
        ceiling = min(map(holdings.rank, held))
        earliest = min(it.first for it in held)
        for call, window in calls:
            if window.end <= earliest and window.prompt != earliest:
                continue
            found = holdings.surest(holdings.as_held(it, window) for it in held)
            if found and (not best or holdings.rank(found) < holdings.rank(best[0])):
                best = found, call
                if holdings.rank(found) == ceiling:
                    break
        if best:
            found, call = best
            where = {"path": path} if kind in ("file", "folder") else {"name": path}
            yield ShownItem(
                kind, found.level, found.how, call.session, call.model, call.time, **where
            )


class _Index:
    def __init__(self, driver: Driver) -> None:
        self._driver, self._quotations = driver, exposure_index.quotations(driver)

    def of(self, session: str) -> HeldBySource:
        """With what reached it from the sessions that it quotes, and from those that they do."""
        related, waiting = {session}, [session]
        while waiting:
            quoted = {it.session for it in self._quotations.get(waiting.pop(), ())} - related
            related |= quoted
            waiting += quoted
        own: dict[tuple[Kind, str], dict[str, list[Holding]]] = defaultdict(dict)
        for row in (row for it in related for row in exposure_index.sources_of(self._driver, it)):
            own[row.kind, row.path].setdefault(row.session, []).append(holding_of(row))
        quotations = {it: self._quotations[it] for it in related & self._quotations.keys()}
        every = {
            key: holdings.with_quotations(it, quotations).get(session) for key, it in own.items()
        }
        return {key: held for key, held in every.items() if held}
