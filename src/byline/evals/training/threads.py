"""Conversations as they come out of the gate, from transcripts and from clients' recorded turns."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from byline.agent.entries import AssistantMessage, Compaction, SystemPrompt
from byline.agent.provenance import Judged, Provenance, has_used_real_screen
from byline.core.conversation import Tool
from byline.core.conversation.eligibility import Eligibility
from byline.llm.training_policy import gate
from byline.llm.training_policy.consent import for_agent
from byline.llm.training_policy.gate import JudgedMessage
from byline.store.ledger import experiments
from byline.store.sessions.records import groups_by_session, lineage
from byline.store.training import client_history, client_turns, feedback
from byline.store.training.answers import place_of_call
from byline.store.training.judge import Judge


class Thread(Struct, frozen=True):
    """A run of calls, each of whose requests held all of the one before."""

    session: str | None
    system: str
    tools: tuple[Tool, ...]
    lines: list[JudgedMessage]  # Screened.
    start: int  # The replies before this line are context, and some other thread's own.
    # For each receipt, the next thumb or score in its conversation, which may be its own.
    ratings: dict[str, float] = {}
    group: str | None = None  # A rollout's.
    is_whole: bool = True  # False if some of the system prompt is withheld.

    @property
    def replies(self) -> list[JudgedMessage]:
        return [line for line in self.lines[self.start :] if line.receipt]


class Threads:
    """Every thread in the store, screened for training."""

    def __init__(self, judge: Judge, private: Sequence[Path]) -> None:
        """`private` has the paths that the user has made private."""
        self._judge, self._driver = judge, judge.driver
        self._provenance = Provenance(judge, private)
        self._judged = lru_cache(4)(self._provenance.of)
        self._prompt = lru_cache(32)(lambda key: client_turns.find_prompt(judge.driver, key))

    def __iter__(self) -> Iterator[Thread]:
        for session, group in groups_by_session(self._driver):
            yield from self._of_session(session, group)
        for receipt in client_turns.last_turns(self._driver):
            yield self._of_client(client_history.chain_to(self._judge, receipt))

    def ending_in(self, receipt: str) -> Thread | None:
        """The request of that call, and its reply. None if they were not kept."""
        for session, token, position, copies in place_of_call(self._driver, receipt):
            if token:
                chain = client_history.chain_to(self._judge, receipt)
                return self._of_client(chain, alone=True) if chain else None
            judged = self._judged(session)
            if position and position <= len(judged.entries):
                return self._of_call(session, judged, receipt, position, bool(copies))
        return None

    def _of_session(self, session: str, group: str | None) -> Iterator[Thread]:
        judged = self._judged(session)
        answers = {
            n: it.receipt for n, it in enumerate(judged.entries) if type(it) is AssistantMessage
        }
        ratings = self._ratings([*answers.values()])
        # A new prompt or a summary begins a new thread.
        turning = [
            n for n, it in enumerate(judged.entries) if type(it) in (SystemPrompt, Compaction)
        ]
        for begin, end in zip(turning, [*turning[1:], len(judged.entries)], strict=False):
            if own := [n for n in range(begin, end) if n in answers]:
                request, lines = judged.request(end)
                start = next(n for n, (place, _) in enumerate(lines) if place == own[0])
                is_whole = not judged.lines[judged.begun_before(end)].bar
                screened = [line for _, line in lines]
                yield Thread(
                    session,
                    request.system,
                    request.tools,
                    screened,
                    start,
                    ratings,
                    group,
                    is_whole,
                )

    def _of_call(
        self, session: str, judged: Judged, receipt: str, position: int, is_copy: bool
    ) -> Thread | None:
        request, placed = judged.request(position)
        lines = [line for _, line in placed]
        if is_copy:
            if not (reply := experiments.alternative(self._driver, receipt)):
                return None
            author = self._judge.authors([receipt]).get(receipt)
            consent = self._judge.consent(for_agent(lineage(self._driver, session)))
            eligibility = self._judge.of_reply(author, consent)
            if any(line.bar == "private" for line in lines):
                eligibility = Eligibility("private")
            elif has_used_real_screen(judged.entries[:position]):
                eligibility = Eligibility("real_screen")
            elif self._provenance.has_barred_mail(session, position):
                eligibility = Eligibility("mail")
            model = author.model if author else None
            own = JudgedMessage(reply.message, eligibility, None, receipt, model, reply.stop)
            last = gate.screen([*lines, own], judged.barred)[-1]
        elif position in judged.lines and type(judged.entries[position]) is AssistantMessage:
            last = judged.lines[position]
        else:
            return None
        if last.receipt != receipt:  # It failed, and another attempt answered.
            return None
        return Thread(session, request.system, request.tools, [*lines, last], len(lines))

    def _of_client(self, chain: Sequence[client_turns.ClientTurn], alone: bool = False) -> Thread:
        last, first = chain[-1], len(chain) - 1
        while not alone and first and chain[first - 1].heir == chain[first].receipt:
            first -= 1
        lines = gate.screen([*client_history.lines_of(self._judge, chain)])
        start = next(n for n, line in enumerate(lines) if line.receipt == chain[first].receipt)
        prompt = self._prompt(last.prompt)
        is_whole = not client_history.retells(self._judge, last.body.system_echoes)
        system = prompt.system if is_whole else gate.WITHHELD
        session = last.subjects[-1].partition("/")[2] or None
        ratings = self._ratings([turn.receipt for turn in chain])
        return Thread(session, system, prompt.tools, lines, start, ratings, None, is_whole)

    def _ratings(self, receipts: list[str]) -> dict[str, float]:
        given, found, latest = feedback.ratings(self._driver, receipts), {}, None
        for receipt in reversed(receipts) if given else ():
            if (latest := given.get(receipt, latest)) is not None:
                found[receipt] = latest
        return found
