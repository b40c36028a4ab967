"""A session's recorded calls made again on another model, whose tool calls are never run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from byline.agent import history
from byline.agent.entries import AssistantMessage, Entry, ToolFinished, UserMessage
from byline.agent.exposure.sources import now_private
from byline.agent.proxy_client import ProxyClient
from byline.agent.session import load_entries, load_with_files
from byline.core.conversation import Call, Event, Failed, Message, Receipt
from byline.core.errors import UsageError
from byline.store import Database
from byline.store.ledger.experiments import alternative
from byline.store.ledger.receipts import copies_of, find_receipts
from byline.store.sessions.records import SessionInfo

_NO_REPLY = {"ok": "Its reply was not kept.", "open": "It has yet to answer."}


class Side(Struct, frozen=True):
    """One model's answer in a comparison. Part of the public JSON of `byline compare`."""

    model: str
    text: str
    calls: list[dict[str, str]]
    receipt: Receipt | None
    error: str | None = None


class ReplayedTurn(Struct, frozen=True):
    """One recorded answer, beside other models' answers to the same request."""

    number: int
    after: str  # The user's words or the tool's result that it answers.
    original: Side
    others: list[Side]


class Recording:
    """A stored session's model calls, which can be made again on another model."""

    def __init__(self, database: Database, info: SessionInfo) -> None:
        self._database, self._info = database, info
        self._entries = load_with_files(database, info.id)
        self._answers = [
            (n, it) for n, it in enumerate(self._entries) if isinstance(it, AssistantMessage)
        ]
        if not self._answers:
            raise UsageError(f"Session {info.id} has no answers to compare.")

    def __len__(self) -> int:
        return len(self._answers)

    def check_privacy(self, private: list[Path]) -> None:
        """The proxy keeps a private session to first-party lanes, but cannot know of this."""
        transcripts = partial(load_entries, self._database)
        if not self._info.private and (path := now_private(self._info.id, transcripts, private)):
            raise UsageError(
                f"This session holds text from {path}, which has since been made private. Make the "
                "session private too, and then replay it on a first-party model."
            )

    def turn(self, number: int, others: list[Side]) -> ReplayedTurn:
        """`number` counts from 1."""
        position, answer = self._answers[number - 1]
        receipt = next(iter([*find_receipts(self._database, receipt=answer.receipt)]), None)
        original = side_of(answer.model or "unknown", answer.message, receipt)
        return ReplayedTurn(number, _prompting(self._entries[:position]), original, others)

    def recorded(self, number: int) -> list[Side]:
        """What its shadows and earlier replays said."""
        return sides_of(self._database, self._answers[number - 1][1].receipt)

    async def replay(
        self, number: int, model: str, proxy: ProxyClient, observe: Callable[[Event], None]
    ) -> Side:
        position, answer = self._answers[number - 1]
        request, changes = history.request(self._entries[:position])
        call = Call(
            replace(request, cache_key=self._info.id),
            model,
            "flag",
            self._info.id,
            position=position,
            changes=changes,
            replays=answer.receipt,
        )
        outcome = await proxy.call(call, observe)
        if isinstance(outcome, Failed):
            tried = outcome.receipt.model if outcome.receipt else model
            return Side(tried, "", [], outcome.receipt, outcome.failure.message)
        return side_of(outcome.receipt.model, outcome.reply.message, outcome.receipt)


def sides_of(database: Database, receipt: str) -> list[Side]:
    sides = []
    for copy in copies_of(database, receipt):
        if reply := database.query(alternative, copy.id):
            sides.append(side_of(copy.model, reply.message, copy))
        else:
            why = _NO_REPLY.get(copy.status, "It was cut short, since Byline stopped first.")
            sides.append(Side(copy.model, "", [], copy, copy.error or why))
    return sides


def side_of(model: str, message: Message, receipt: Receipt | None) -> Side:
    calls = [{"name": call.name, "arguments": call.arguments} for call in message.calls]
    return Side(model, message.text, calls, receipt)


def _prompting(entries: list[Entry]) -> str:
    for entry in reversed(entries):
        if isinstance(entry, UserMessage | ToolFinished):
            return entry.words if isinstance(entry, UserMessage) else entry.result.text
    return ""
