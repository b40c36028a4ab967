"""Reusing the work on the start of a history, which an agent sends again with every call.

Such work is written as a fold: a state, and a function that extends it by more elements. On a
`History` the fold goes on from its last checkpoint, and on a plain sequence it starts afresh.
"""

from collections.abc import Callable, Sequence
from operator import is_
from typing import Any, TypeVar

from msgspec import Struct

from byline.core.conversation.messages import Message

E = TypeVar("E")
S = TypeVar("S")


class _Checkpoint(Struct, frozen=True):
    given: object
    elements: Sequence[object]
    state: Any


class Checkpoints:
    """The states of the folds over one conversation, for one caller. Threads may share it."""

    def __init__(self) -> None:
        self.by_fold: dict[str, tuple[_Checkpoint, ...]] = {}


class Resumable:
    """A sequence whose first `settled` elements should be the same objects in the next call."""

    checkpoints: Checkpoints
    settled: int


class History(tuple[Message, ...], Resumable):
    """A request's messages. A slice or a changed copy is a plain tuple, and reuses nothing."""

    @classmethod
    def of(cls, messages: Sequence[Message], checkpoints: Checkpoints, settled: int) -> "History":
        history = cls(messages)
        history.checkpoints, history.settled = checkpoints, max(settled, 0)
        return history


def fold(
    name: str,
    elements: Sequence[E],
    empty: S,
    extend: Callable[[S, Sequence[E]], S],
    given: object = None,
    holds: Callable[[S], bool] | None = None,
) -> S:
    """The same as `extend(empty, elements)`. `extend` must not change the state that it is given.

    A checkpoint is used only if it was made with an equal `given`, and if `holds` accepts it.
    """
    state, done = fold_settled(name, elements, empty, extend, given, holds)
    return extend(state, elements[done:])


def fold_settled(
    name: str,
    elements: Sequence[E],
    empty: S,
    extend: Callable[[S, Sequence[E]], S],
    given: object = None,
    holds: Callable[[S], bool] | None = None,
) -> tuple[S, int]:
    """The state after the settled elements, and how many those are."""
    if not isinstance(elements, Resumable):
        return empty, 0
    kept = elements.checkpoints.by_fold.get(name, ())
    state, done = empty, 0
    found = next((it for it in kept if it.given == given), None)
    if found and starts_with(elements, found.elements) and (not holds or holds(found.state)):
        state, done = found.state, len(found.elements)
    if done < elements.settled:
        state, done = extend(state, elements[done : elements.settled]), elements.settled
        # One other is kept, for a conversation that also goes to a fallback or a shadow.
        other = [it for it in kept if it is not found][:1]
        elements.checkpoints.by_fold[name] = (_Checkpoint(given, elements[:done], state), *other)
    return state, done


def starts_with(elements: Sequence[object], start: Sequence[object]) -> bool:
    """By identity, since equal values can differ as JSON: 1 and 1.0, or the order of keys."""
    return len(start) <= len(elements) and all(map(is_, start, elements))
