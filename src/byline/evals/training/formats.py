"""The rows of each format, and for each reply whether it went in. No I/O but through `Threads`."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from byline.core.conversation.eligibility import Bar
from byline.evals.training import atif, messages
from byline.evals.training.messages import ConvertedMessage, TrainingPrompt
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
GOOD_SCORE = 0.5  # Thumbs are 0 and 1.


class ExportRow(NamedTuple):
    """A row, with the replies that it trains on."""

    row: Json
    replies: list[JudgedMessage]
    withheld: int  # Messages of its context.
    redacted: Counter[str]


class HeldBack(NamedTuple):
    """A reply that is left out of an export, and why."""

    receipt: str
    model: str | None
    reason: Reason


RowOrHeldBack = ExportRow | HeldBack


def sft(thread: Thread, min_score: float | None) -> Iterator[RowOrHeldBack]:
    """Every reply in a row is trained on, so the row ends before one that should not be."""

    def flaw(line: JudgedMessage) -> Reason | None:
        rating = thread.ratings.get(line.receipt or "")
        if not messages.is_complete(line):
            return "malformed"
        if min_score is None:
            return "low_score" if rating is not None and rating < GOOD_SCORE else None
        return None if _scores_at_least(thread, line, min_score) else "low_score"

    end, reason = len(thread.lines), None
    for number, line in enumerate(thread.lines):
        if line.message.role == "assistant" and not line.bar and (reason := flaw(line)):
            end = number
            break
    taken = _trainable_replies(thread, end)
    if taken:
        lines = thread.lines[: _position_after(thread, taken[-1])]
        preamble, converted, redacted = _convert_thread(thread, lines)
        row = {
            "messages": [*preamble.system, *messages.merge_user_messages(converted)],
            "tools": preamble.tools,
        }
        yield ExportRow(row, taken, _count_withheld(thread, lines), redacted)
    yield from _hold_back_rest(thread, taken, end, reason)


def trajectory(thread: Thread, min_score: float | None) -> Iterator[RowOrHeldBack]:
    if taken := _trainable_replies(thread, len(thread.lines)):
        if min_score is not None and not _scores_at_least(thread, taken[-1], min_score):
            yield from _hold_back_rest(thread, [], 0, "low_score")
            return
        preamble, converted, redacted = _convert_thread(thread, thread.lines)
        row = atif.trajectory(thread, preamble, converted)
        yield ExportRow(row, taken, _count_withheld(thread, thread.lines), redacted)
    yield from _hold_back_rest(thread, taken, len(thread.lines), None)


def rollouts(
    thread: Thread, min_score: float | None, find: Callable[[str], StoredSample | None]
) -> Iterator[RowOrHeldBack]:
    """Token ids cannot be redacted, so a reply goes only if its whole context may go as it is."""
    flaw: Reason | None = None if thread.is_whole else "context_withheld"
    unread, is_clean = 0, not messages.training_prompt(thread).redacted
    for number, line in enumerate(thread.lines):
        if line.bar:
            flaw = "context_withheld"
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
        elif min_score is not None and not _scores_at_least(thread, line, min_score):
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
            yield ExportRow(row, [line], 0, Counter())


def kto(given: Feedback, thread: Thread | None, min_score: float | None) -> Iterator[RowOrHeldBack]:
    if thread is None or (reason := _why_unusable(thread)):
        yield _hold_back(given.receipt, thread, reason if thread else "not_kept")
        return
    preamble, converted, redacted = _convert_thread(thread, thread.lines)
    row = {
        "prompt": [*preamble.system, *messages.merge_user_messages(converted[:-1])],
        "completion": converted[-1].messages,
        "label": given.value >= (GOOD_SCORE if min_score is None else min_score),
        "tools": preamble.tools,
    }
    yield ExportRow(row, thread.lines[-1:], _count_withheld(thread, thread.lines), redacted)


def dpo(given: Feedback, chosen: Thread | None, rejected: Thread | None) -> Iterator[RowOrHeldBack]:
    pair = {given.receipt: chosen, given.over or "": rejected}
    reasons = {it: _why_unusable(thread) if thread else "not_kept" for it, thread in pair.items()}
    if not chosen or not rejected or any(reasons.values()):
        yield from (_hold_back(it, pair[it], reasons[it] or "other_answer") for it in pair)
        return
    preamble, better, redacted = _convert_thread(chosen, chosen.lines)
    other, worse, also_redacted = _convert_thread(rejected, rejected.lines)
    prompt = [*preamble.system, *messages.merge_user_messages(better[:-1])]
    if (prompt, preamble.tools) != (
        [*other.system, *messages.merge_user_messages(worse[:-1])],
        other.tools,
    ):
        yield from (_hold_back(it, pair[it], "different_prompts") for it in pair)
        return
    row = {
        "prompt": prompt,
        "chosen": better[-1].messages,
        "rejected": worse[-1].messages,
        "tools": preamble.tools,
    }
    replies = [chosen.lines[-1], rejected.lines[-1]]
    yield ExportRow(row, replies, _count_withheld(chosen, chosen.lines), redacted | also_redacted)


def _why_unusable(thread: Thread) -> Reason | None:
    last = thread.lines[-1]
    if last.bar:
        return last.bar
    if not messages.is_complete(last):
        return "malformed"
    return None if _trainable_replies(thread, len(thread.lines)) else "no_context"


def _trainable_replies(thread: Thread, end: int) -> list[JudgedMessage]:
    """The thread's own eligible replies before `end` that follow an eligible user message."""
    lines = thread.lines[:end]
    first = len([*takewhile(lambda it: it.bar or it.message.role != "user", lines)])
    return [it for it in lines[max(first, thread.start) :] if it.receipt and not it.bar]


def _position_after(thread: Thread, reply: JudgedMessage) -> int:
    return next(n for n, line in enumerate(thread.lines, 1) if line is reply)


def _scores_at_least(thread: Thread, reply: JudgedMessage, min_score: float) -> bool:
    return thread.ratings.get(reply.receipt or "", float("-inf")) >= min_score


def _convert_thread(
    thread: Thread, lines: list[JudgedMessage]
) -> tuple[TrainingPrompt, list[ConvertedMessage], Counter[str]]:
    preamble = messages.training_prompt(thread)
    redacted = preamble.redacted.copy()
    return preamble, messages.convert(lines, redacted), redacted


def _count_withheld(thread: Thread, lines: list[JudgedMessage]) -> int:
    count = len([line for line in lines if line.bar])
    return count if thread.is_whole else count + 1  # The system prompt.


def _hold_back_rest(
    thread: Thread, taken: list[JudgedMessage], end: int, reason: Reason | None
) -> Iterator[HeldBack]:
    """`reason` is why nothing was taken from line `end` on."""
    included = {line.receipt for line in taken}
    for number, line in enumerate(thread.lines[thread.start :], thread.start):
        if line.receipt and line.receipt not in included:
            cut = reason if number >= end else None
            yield HeldBack(line.receipt, line.model, line.bar or cut or "no_context")


def _hold_back(receipt: str, thread: Thread | None, reason: Reason | None) -> HeldBack:
    assert reason is not None
    return HeldBack(receipt, thread.lines[-1].model if thread else None, reason)
