"""The rows of each format, and for each reply whether it went in. No I/O but through `Threads`."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from byline.core.conversation.eligibility import Bar
from byline.evals.training import atif, messages
from byline.evals.training.messages import Said, TrainingPrompt
from byline.evals.training.threads import Thread
from byline.llm.providers.wire import Json
from byline.llm.training_policy.gate import JudgedMessage
from byline.llm.training_policy.redaction import Redactor
from byline.store.training.feedback import Feedback
from byline.store.training.samples import StoredSample

Reason = Bar | Literal[
    "no_context", "malformed", "low_score", "needs_redaction", "context_withheld", "no_token_ids",
    "not_kept", "different_prompts", "other_answer", "aside",
]  # fmt: skip
GOOD_FROM = 0.5  # Thumbs are 0 and 1.


class Taken(NamedTuple):
    """A row, with the replies that it trains on."""

    row: Json
    replies: list[JudgedMessage]
    withheld: int  # Messages of its context.
    redacted: Counter[str]


class HeldBack(NamedTuple):
    receipt: str
    model: str | None
    reason: Reason


Outcome = Taken | HeldBack


def sft(thread: Thread, least: float | None) -> Iterator[Outcome]:
    """Every reply in a row is trained on, so the row ends before one that should not be."""

    def flaw(line: JudgedMessage) -> Reason | None:
        rating = thread.ratings.get(line.receipt or "")
        if not messages.is_whole(line):
            return "malformed"
        if least is None:
            return "low_score" if rating is not None and rating < GOOD_FROM else None
        return None if _reaches(thread, line, least) else "low_score"

    replies = ((n, it) for n, it in enumerate(thread.lines) if it.message.role == "assistant")
    flaws = ((n, flaw(it)) for n, it in replies if not it.bar)
    end, reason = next((it for it in flaws if it[1]), (len(thread.lines), None))
    taken = _answerable(thread, end)
    if taken:
        lines = thread.lines[: _after(thread, taken[-1])]
        head, said, redacted = _written(thread, lines)
        row = {"messages": [*head.system, *messages.joined(said)], "tools": head.tools}
        yield Taken(row, taken, _withheld(thread, lines), redacted)
    yield from _the_rest(thread, taken, end, reason)


def trajectory(thread: Thread, least: float | None) -> Iterator[Outcome]:
    if taken := _answerable(thread, len(thread.lines)):
        if least is not None and not _reaches(thread, taken[-1], least):
            yield from _the_rest(thread, [], 0, "low_score")
            return
        head, said, redacted = _written(thread, thread.lines)
        row = atif.trajectory(thread, head, said)
        yield Taken(row, taken, _withheld(thread, thread.lines), redacted)
    yield from _the_rest(thread, taken, len(thread.lines), None)


def rollouts(
    thread: Thread, least: float | None, find: Callable[[str], StoredSample | None]
) -> Iterator[Outcome]:
    """Token ids cannot be edited, so all that a call was sent must be fit to go as it is."""
    flaw: Reason | None = None if thread.is_whole else "context_withheld"
    unread, is_clean = 0, not messages.opening(thread).redacted
    for number, line in enumerate(thread.lines):
        flaw = flaw or ("context_withheld" if line.bar else None)
        if number < thread.start or not line.receipt:
            continue
        if line.bar or not (sample := find(line.receipt)):
            yield HeldBack(line.receipt, line.model, line.bar or "no_token_ids")
            continue
        if is_clean and not flaw:
            is_clean = not messages.needs_redaction(thread.lines[unread : number + 1])
            unread = number + 1
        if flaw or not is_clean or Redactor(Counter())(sample.spelt) != sample.spelt:
            yield HeldBack(line.receipt, line.model, flaw or "needs_redaction")
        elif least is not None and not _reaches(thread, line, least):
            yield HeldBack(line.receipt, line.model, "low_score")
        else:
            row = {
                "receipt": line.receipt,
                "session": thread.session,
                "group": thread.group,
                "time": line.time,
                "model": line.model,
                "policy_version": sample.policy_version,
                "sampling": sample.sampling,
                "prompt_ids": sample.prompt_ids,
                "completion_ids": sample.completion_ids,
                "logprobs": sample.logprobs,
                "stop": sample.stop,
                "reward": thread.ratings.get(line.receipt),
            }
            yield Taken(row, [line], 0, Counter())


def kto(given: Feedback, thread: Thread | None, least: float | None) -> Iterator[Outcome]:
    if thread is None or (reason := _unfit(thread)):
        yield _held(given.receipt, thread, reason if thread else "not_kept")
        return
    head, said, redacted = _written(thread, thread.lines)
    row = {
        "prompt": [*head.system, *messages.joined(said[:-1])],
        "completion": said[-1].messages,
        "label": given.value >= (GOOD_FROM if least is None else least),
        "tools": head.tools,
    }
    yield Taken(row, thread.lines[-1:], _withheld(thread, thread.lines), redacted)


def dpo(given: Feedback, chosen: Thread | None, rejected: Thread | None) -> Iterator[Outcome]:
    pair = {given.receipt: chosen, given.over or "": rejected}
    reasons = {it: _unfit(thread) if thread else "not_kept" for it, thread in pair.items()}
    if not chosen or not rejected or any(reasons.values()):
        yield from (_held(it, pair[it], reasons[it] or "other_answer") for it in pair)
        return
    head, better, redacted = _written(chosen, chosen.lines)
    other, worse, also_redacted = _written(rejected, rejected.lines)
    prompt = [*head.system, *messages.joined(better[:-1])]
    if (prompt, head.tools) != ([*other.system, *messages.joined(worse[:-1])], other.tools):
        yield from (_held(it, pair[it], "different_prompts") for it in pair)
        return
    row = {
        "prompt": prompt,
        "chosen": better[-1].messages,
        "rejected": worse[-1].messages,
        "tools": head.tools,
    }
    replies = [chosen.lines[-1], rejected.lines[-1]]
    yield Taken(row, replies, _withheld(chosen, chosen.lines), redacted | also_redacted)


def _unfit(thread: Thread) -> Reason | None:
    if bar := (last := thread.lines[-1]).bar:
        return bar
    if not messages.is_whole(last):
        return "malformed"
    return None if _answerable(thread, len(thread.lines)) else "no_context"


def _answerable(thread: Thread, end: int) -> list[JudgedMessage]:
    """The thread's own cleared replies before `end`, once there is something for them to answer."""
    lines = thread.lines[:end]
    first = len([*takewhile(lambda it: it.bar or it.message.role != "user", lines)])
    return [it for it in lines[max(first, thread.start) :] if it.receipt and not it.bar]


def _after(thread: Thread, reply: JudgedMessage) -> int:
    return next(n for n, line in enumerate(thread.lines, 1) if line is reply)


def _reaches(thread: Thread, reply: JudgedMessage, least: float) -> bool:
    return thread.ratings.get(reply.receipt or "", float("-inf")) >= least


def _written(
    thread: Thread, lines: list[JudgedMessage]
) -> tuple[TrainingPrompt, list[Said], Counter[str]]:
    redacted = (head := messages.opening(thread)).redacted.copy()
    return head, messages.spoken(lines, redacted), redacted


def _withheld(thread: Thread, lines: list[JudgedMessage]) -> int:
    return sum(bool(line.bar) for line in lines) + (not thread.is_whole)


def _the_rest(
    thread: Thread, taken: list[JudgedMessage], end: int, reason: Reason | None
) -> Iterator[HeldBack]:
    """`reason` is why nothing was taken from line `end` on."""
    included = {line.receipt for line in taken}
    for number, line in enumerate(thread.lines[thread.start :], thread.start):
        if line.receipt and line.receipt not in included:
            cut = reason if number >= end else None
            yield HeldBack(line.receipt, line.model, line.bar or cut or "no_context")


def _held(receipt: str, thread: Thread | None, reason: Reason | None) -> HeldBack:
    assert reason is not None
    return HeldBack(receipt, thread.lines[-1].model if thread else None, reason)
