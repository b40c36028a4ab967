"""An outside client's call as material for training: its consent, its history and its record."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import Message, Reasoning, Receipt, Request, Stop, timestamp
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.reasoning_lookup import RecalledReasoning, handle_in
from byline.llm.training_policy import digests, echoes, gate, terms
from byline.llm.training_policy.consent import for_client
from byline.store.db.driver import Driver
from byline.store.ledger.writer import Write
from byline.store.training import client_history, client_turns
from byline.store.training.client_turns import (
    ClientIdentity,
    ClientTurn,
    HistoryMessage,
    Prompt,
    TurnBody,
)
from byline.store.training.consents import consent_of
from byline.store.training.judge import Judge
from byline.store.training.trainer_bindings import find_binding

_SHORTEST_SUMMARY = 200  # Characters.


class TrainingLog:
    """Records one client call for training. It reads the store, so use it within `reading`."""

    def __init__(
        self, reader: Driver, settings: Settings, token: str, origin: CallOrigin, request: Request
    ) -> None:
        """`token` is its hash."""
        self._origin, self._asker = origin, ClientIdentity(origin.token or "", origin.session)
        self._subjects = for_client(token, origin.parent_session, origin.session)
        self.consent = consent_of(reader, self._subjects)
        self.binding = find_binding(reader, self._subjects)
        self._reader, self._settings, self._token, self._request = reader, settings, token, request

    def for_trainer(self, request: Request) -> tuple[Request, list[gate.JudgedMessage]]:
        """The history as Byline knows it, each message with its eligibility."""
        assert self.binding is not None
        judge = Judge(self._reader, self._settings, self.binding.since)
        parent, heard = self._history
        lines = [
            *client_history.lines_of(judge, client_history.chain_to(judge, parent)),
            *client_history.heard_lines(judge, heard, self._asker, self.consent, timestamp()),
        ]
        if client_history.retells(judge, self._echoed(echoes.pieces_of(self._request.system))):
            return replace(request, system=gate.WITHHELD), lines
        return request, lines

    def record(self, receipt: Receipt, reply: Message, stop: Stop) -> Sequence[Write]:
        """`reply` has the call ids that the client was given."""
        if not (self.consent.stands or self.binding):
            return ()
        seen = terms.ModelEvidence(
            *(getattr(receipt, name) for name in terms.ModelEvidence._fields)
        )
        eligibility = terms.of_answer(seen, self._settings, self._settings)
        parent, heard = self._history
        body = TurnBody(
            self._asker,
            heard,
            gate.plain(reply, eligibility.thinks),
            stop,
            self._echoed(echoes.pieces_of(self._request.system)),
            self._echoed(echoes.pieces(reply)),
        )
        barred = self._own_words(reply) if eligibility.bar and not receipt.copies else ()
        gist, place = "", ""  # No history can lead to a shadow's reply.
        if not receipt.copies:
            gist = digests.gist(self._token, reply)
            place = digests.places(self._subjects[-1], [*self._messages, reply])[-1]

        def write(driver: Driver) -> None:
            prompt = client_turns.keep_prompt(
                driver, Prompt(self._request.system, self._request.tools)
            )
            turn = ClientTurn(
                receipt.id, receipt.time, tuple(self._subjects), parent, None, prompt, body
            )
            client_turns.keep_turn(driver, turn, gist, place)
            client_turns.keep_echoes(
                driver, receipt.id, [digests.echo(self._token, it) for it in barred]
            )
            if not receipt.copies:
                client_turns.name_heir(driver, turn)

        return [write]

    @cached_property
    def _messages(self) -> list[Message]:
        return [*digests.split_results(self._request.messages)]

    @cached_property
    def _history(self) -> tuple[str | None, tuple[HistoryMessage, ...]]:
        """The latest recorded turn that this call goes on from, and what has been said since."""
        places = digests.places(self._subjects[-1], self._messages)
        for number in reversed(range(len(places))):
            if self._messages[number].role == "assistant" and (
                parent := client_turns.turn_at(self._reader, places[number], self._messages[number])
            ):
                return parent, tuple(map(self._heard, self._messages[number + 1 :]))
        opening = len([*takewhile(lambda it: it.role == "user", self._messages)])
        heard = [*map(self._heard, self._messages)]
        return None, (*map(self._opening, heard[:opening]), *heard[opening:])

    def _opening(self, heard: HistoryMessage) -> HistoryMessage:
        """A history that starts afresh in mid-session has been summarised, in a model's words."""
        origin = self._origin
        own = origin.session if len(heard.message.text) >= _SHORTEST_SUMMARY else None
        return replace(heard, follows=tuple(it for it in (origin.parent_session, own) if it))

    def _heard(self, message: Message) -> HistoryMessage:
        if message.role == "user":
            return HistoryMessage(message, echoes=self._echoed(echoes.pieces(message)))
        author = client_turns.latest_saying(self._reader, digests.gist(self._token, message))
        return HistoryMessage(gate.plain(message, thinks=False), author)

    def _echoed(self, pieces: Iterable[str]) -> tuple[str, ...]:
        return client_turns.echoed(
            self._reader, {digests.echo(self._token, piece) for piece in pieces}
        )

    def _own_words(self, reply: Message) -> set[str]:
        """What a reply only repeats from its request, such as a line of a file, is not its own."""
        told = (echoes.pieces(message) for message in self._messages if message.role == "user")
        said = echoes.every_other_piece(gate.plain(reply, thinks=False))
        return said.difference(echoes.pieces_of(self._request.system), *told)


def holds_sealed(request: Request, recalled: RecalledReasoning) -> bool:
    """Whether the history has encrypted or signed reasoning, itself or stored under a handle."""
    for place, message in enumerate(request.messages):
        parts = (Message(message.role, (part,)) for part in message.parts)
        for alone in filter(gate.holds_sealed, parts):
            is_handle = isinstance(alone.parts[0], Reasoning) and handle_in(alone)
            kept = recalled.kept.get(place, ())
            if not is_handle or any(gate.holds_sealed(it.slots) for it in kept):
                return True
    return False
