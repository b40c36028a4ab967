"""Where a session stands, by its transcript. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from byline.agent.entries import (
    Answered,
    Asked,
    Begun,
    Chose,
    Commissioned,
    Compacted,
    Delegated,
    Entry,
    Halted,
    Noted,
    Ran,
    Resumed,
    Started,
)
from byline.core.conversation import ToolCall

E = TypeVar("E")

# Where every step walks a whole transcript, `type(e) is` stands for `isinstance`, which takes five
# times as long on a struct.


def last(kind: type[E], entries: Sequence[Entry]) -> E | None:
    return next((entry for entry in reversed(entries) if type(entry) is kind), None)


def commission(entries: Sequence[Entry]) -> Commissioned | None:
    return last(Commissioned, entries[:1])


def latest(entries: Sequence[Entry]) -> Entry | None:
    """The last entry that bears on what happens next."""
    steering = None
    for entry in reversed(entries):
        if isinstance(entry, Asked) and entry.steers:
            steering = steering or entry
        elif not isinstance(entry, Begun | Commissioned | Chose | Noted):
            # Steering that came too late does not start a stopped turn again.
            return entry if isinstance(entry, Halted) else steering or entry
    return steering


def is_answered(entries: Sequence[Entry]) -> bool:
    end = latest(entries)
    return end is None or (isinstance(end, Answered) and not end.message.calls)


def is_over(entries: Sequence[Entry]) -> bool:
    return is_answered(entries) or isinstance(latest(entries), Halted)


def is_request(entry: Entry) -> bool:
    return isinstance(entry, Asked) and not entry.steers


def request_position(entries: Sequence[Entry]) -> int:
    """Where the user's latest request stands."""
    return next((n for n in reversed(range(len(entries))) if is_request(entries[n])), 0)


def turn(entries: Sequence[Entry]) -> Sequence[Entry]:
    """What has happened since the user last asked or said to go on. Limits apply to this."""
    for back, entry in enumerate(reversed(entries), 1):
        if type(entry) is Resumed or (type(entry) is Asked and not entry.steers):
            return entries[-back:]
    return entries


def answer(entries: Sequence[Entry]) -> tuple[str, Halted | None]:
    """The last words of the latest turn, and what halted it if anything did."""
    end = latest(entries)
    halted = end if isinstance(end, Halted) else None
    said = latest([entry for entry in turn(entries) if not isinstance(entry, Halted)])
    if isinstance(said, Answered):
        return said.message.text, halted
    return halted.partial if halted else "", halted


def cost(entries: Sequence[Entry]) -> float:
    return sum(entry.cost or 0 for entry in _work(entries))


def seconds(entries: Sequence[Entry]) -> float:
    """Only work counts: not a model's download, nor the time between a crash and its resuming."""
    return sum(entry.seconds for entry in _work(entries))


def _work(entries: Sequence[Entry]) -> list[Answered | Compacted | Ran]:
    return [e for e in entries if type(e) is Ran or type(e) is Answered or type(e) is Compacted]


@dataclass(frozen=True)
class Pending:
    call: ToolCall
    started: bool
    subagent: str | None


def pending_calls(entries: Sequence[Entry]) -> list[Pending]:
    started, finished, subagents = set(), set(), {}
    for entry in reversed(entries):
        match entry:
            case Started():
                started.add(entry.call_id)
            case Delegated():
                subagents[entry.call_id] = entry.session
            case Ran():
                finished.add(entry.result.call_id)
            case Answered():
                return [
                    Pending(call, call.id in started, subagents.get(call.id))
                    for call in entry.message.calls
                    if call.id not in finished
                ]
    return []
