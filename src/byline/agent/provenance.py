"""Who wrote each entry of a transcript, and so whether it may be trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from byline.agent import history, speech_notes, transcript
from byline.agent.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    ModeChoice,
    Note,
    Spoken,
    SubagentStarted,
    SystemPrompt,
    ToolFinished,
    UserMessage,
)
from byline.agent.exposure.sources import now_private
from byline.agent.modes import NOTES
from byline.agent.session import timed_with_files
from byline.agent.tools.memory import without_memory
from byline.core.conversation import Message, Request, Text
from byline.core.conversation.eligibility import ELIGIBLE, Eligibility
from byline.llm.training_policy import gate
from byline.llm.training_policy.consent import MAIL, Consent, for_agent
from byline.llm.training_policy.gate import JudgedMessage
from byline.store.sessions.records import lineage, parent_and_privacy
from byline.store.training.judge import Judge

_RETOLD = Eligibility("retold")
_BY_MODELS = (AssistantMessage, Compaction)
_REMEMBERED = 32  # Sessions.
_DEEPEST = 50  # Quotations within quotations. Any beyond that count as barred.


@dataclass(frozen=True)
class Judged:
    """A transcript, with whether each of its entries may be trained on."""

    entries: list[Entry]
    lines: dict[int, JudgedMessage]  # By position, for each entry that a model is shown.
    barred: set[str]  # The pieces of barred text that could turn up in it.

    def begun_before(self, end: int) -> int:
        return next(n for n in reversed(range(end)) if type(self.entries[n]) is SystemPrompt)

    def request(self, end: int) -> tuple[Request, list[tuple[int, JudgedMessage]]]:
        """The one that followed `end` entries, and for each message its position and its line.

        Only the lines are screened, and the request's system prompt.
        """
        request, _, places = history.placed(self.entries[:end])
        if self.lines[self.begun_before(end)].bar:
            request = replace(request, system=without_memory(request.system))
        lines = [
            (place, self.lines[place] if it.role == "assistant" else self._saying(it, place))
            for place, it in zip(places, request.messages, strict=True)
        ]
        return request, lines

    def _saying(self, message: Message, place: int) -> JudgedMessage:
        return JudgedMessage(message, self.lines[place].eligibility, self.lines[place].time)


@dataclass(frozen=True)
class _Read:
    """A session by its own authors and consent, whatever it quotes."""

    root: str  # Its first ancestor, with all of whose subagents it shares its files.
    entries: list[Entry]
    lines: dict[int, JudgedMessage]

    @cached_property
    def barred_pieces(self) -> set[str]:
        return gate.barred_pieces([*self.lines.values()])


class Provenance:
    """Judges transcripts for training, following what each quotes from others."""

    def __init__(self, judge: Judge, private: Sequence[Path] = ()) -> None:
        """A session that has read one of the `private` paths counts as private itself."""
        self._judge, self._private = judge, private
        self._read = lru_cache(_REMEMBERED)(self._read_afresh)
        self._is_clear, self._depth = lru_cache(4096)(self._weigh), 0
        self._timed = lru_cache(_REMEMBERED)(partial(timed_with_files, judge.driver))
        self._barred_mail = lru_cache(4096)(self._find_barred_mail)

    def of(self, session: str) -> Judged:
        read = self._read(session)
        barred = set[str]().union(*(it.barred_pieces for it in self._family(read.root)))
        return Judged(read.entries, self._screened(read, len(read.entries), barred), barred)

    def entries(self, session: str) -> list[Entry]:
        return self._timed(session)[1]

    def has_barred_mail(self, session: str, end: int) -> bool:
        return any(place < end for place in self._barred_mail(session))

    def _find_barred_mail(self, session: str) -> set[int]:
        """Mail that was read without consent to it, and all later replies."""
        (times, entries), barred = self._timed(session), set()
        for place, entry in enumerate(entries):
            if isinstance(entry, UserMessage | ToolFinished) and entry.sources.has_mail:
                if self._mail_consent.bar(times[place]):
                    barred.add(place)
            elif barred and isinstance(entry, _BY_MODELS):
                barred.add(place)
        return barred

    @cached_property
    def _mail_consent(self) -> Consent:
        return self._judge.consent([MAIL])

    def _family(self, session: str) -> Iterator[_Read]:
        yield (read := self._read(session))
        for entry in read.entries:
            if type(entry) is SubagentStarted:
                yield from self._family(entry.session)

    def _screened(self, read: _Read, end: int, barred: set[str]) -> dict[int, JudgedMessage]:
        lines = {place: line for place, line in read.lines.items() if place < end}
        for place, line in lines.items():
            quoted = getattr(getattr(read.entries[place], "sources", None), "quoted", ())
            if quoted and not line.bar and not all(self._is_clear(*it) for it in quoted):
                lines[place] = replace(line, eligibility=_RETOLD)
        lines = dict(zip(lines, gate.screen([*lines.values()], barred), strict=True))
        is_tainted = False
        for place, line in lines.items():  # A summary may have been shown all that came before.
            if is_tainted and type(read.entries[place]) is Compaction and not line.bar:
                lines[place] = replace(line, eligibility=_RETOLD)
            is_tainted |= bool(line.bar) and type(read.entries[place]) is not SystemPrompt
        return lines

    def _weigh(self, session: str, end: int) -> bool:
        """Another session's words are cleared only if all that was said in it is, so far."""
        if self._depth >= _DEEPEST:
            return False
        self._depth += 1
        try:
            # A note's position is that of the call which wrote it, so `end` itself counts.
            lines = self._screened(read := self._read(session), end + 1, set())
        finally:
            self._depth -= 1
        said = [
            it
            for place, it in lines.items()
            if type(read.entries[place]) in (UserMessage, AssistantMessage)
        ]
        return bool(said) and not any(line.bar for line in said)

    def _read_afresh(self, session: str) -> _Read:
        judge, driver = self._judge, self._judge.driver
        (times, entries), ancestry = self._timed(session), lineage(driver, session)
        consent = judge.consent(for_agent(ancestry))
        is_private = parent_and_privacy(driver, session)[1] or bool(
            now_private(ancestry[0], self.entries, self._private)
        )
        authors = judge.authors([it.receipt for it in entries if isinstance(it, _BY_MODELS)])
        lines: dict[int, JudgedMessage] = {}
        of_real_screen, of_mail = set(_of_real_screen(entries)), self._barred_mail(session)
        for place, entry, message in _shown(entries):
            time = times[place]
            bar = "private" if is_private else judge.consent_bar(consent, time)
            if not bar and place in of_real_screen:
                bar = "real_screen"
            if not bar and place in of_mail:
                bar = "mail"
            if not bar and type(entry) is Spoken and not _is_quotable(entries[:place], lines):
                bar = "retold"
            if isinstance(entry, _BY_MODELS):
                author = authors.get(entry.receipt)
                judged = Eligibility(bar) if bar else judge.of_reply(author, consent)
                model = author.model if author else None
                lines[place] = JudgedMessage(
                    message, judged, time, entry.receipt, model, getattr(entry, "stop", None)
                )
            elif type(entry) is SystemPrompt:
                # It is sent anew with each call, and so under that call's consent.
                lines[place] = JudgedMessage(message, ELIGIBLE, time)
            else:
                lines[place] = JudgedMessage(message, Eligibility(bar) if bar else ELIGIBLE, time)
        return _Read(ancestry[0], entries, lines)


def _is_quotable(entries: Sequence[Entry], lines: dict[int, JudgedMessage]) -> bool:
    """Whether the latest turn's words are cleared. A reply that broke off was never judged."""
    places = range(transcript.request_position(entries), len(entries))
    is_whole = transcript.is_answered(entries)
    return is_whole and not any(lines[place].bar for place in places if place in lines)


def has_used_real_screen(entries: Sequence[Entry]) -> bool:
    return any(True for _ in _of_real_screen(entries))


def _of_real_screen(entries: Sequence[Entry]) -> Iterator[int]:
    """The user's desktop, camera or screen, and all later replies, since any may describe it."""
    has_looked = False
    for place, entry in enumerate(entries):
        is_desktop = type(entry) is ToolFinished and entry.surface == "user_desktop"
        if is_desktop or (isinstance(entry, UserMessage | ToolFinished) and entry.shown):
            has_looked = True
            yield place
        elif has_looked and isinstance(entry, _BY_MODELS):
            yield place


def _shown(entries: list[Entry]) -> Iterator[tuple[int, Entry, Message]]:
    for place, entry in enumerate(entries):
        if type(entry) is AssistantMessage or type(entry) is UserMessage:
            yield place, entry, entry.message
        elif type(entry) is ToolFinished:
            yield place, entry, Message("user", (entry.result,))
        elif type(entry) is Compaction:
            yield place, entry, Message("assistant", (Text(entry.summary),))
        elif type(entry) is Note:
            yield place, entry, Message("user", (Text(entry.text),))
        elif type(entry) is Spoken and entry.heard is not None:
            yield place, entry, Message("user", (Text(speech_notes.interrupted(entry.heard)),))
        elif type(entry) is ModeChoice:
            yield place, entry, Message("user", (Text(NOTES[entry.mode]),))
        elif type(entry) is SystemPrompt:
            memory = entry.system.removeprefix(without_memory(entry.system))
            yield place, entry, Message("user", (Text(memory),))
