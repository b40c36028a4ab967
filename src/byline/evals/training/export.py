"""Writing an export, a row at a time, with its manifest."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, Literal

import msgspec

from byline import __version__
from byline.core.conversation import timestamp
from byline.evals.training import formats
from byline.evals.training.formats import HeldBack, Reason, RowOrHeldBack
from byline.evals.training.reasons import REASONS
from byline.evals.training.threads import Threads
from byline.store.training import feedback
from byline.store.training.answers import answers_in_no_thread
from byline.store.training.samples import find_sample

if TYPE_CHECKING:
    from byline.store.db.driver import Driver

Format = Literal["sft", "dpo", "kto", "atif", "rollouts"]


@dataclass
class Totals:
    """How much an export wrote, held back and redacted."""

    rows: int = 0
    turns: int = 0
    held_back: Counter[Reason] = field(default_factory=Counter)
    redacted: Counter[str] = field(default_factory=Counter)

    def add(self, outcome: RowOrHeldBack) -> None:
        if isinstance(outcome, HeldBack):
            self.held_back[outcome.reason] += 1
            return
        self.rows += 1
        self.turns += len(outcome.replies)
        if outcome.redacted:
            self.redacted += outcome.redacted


def outcomes(
    driver: "Driver", threads: Threads, format_name: Format, min_score: float | None
) -> Iterator[RowOrHeldBack]:
    if format_name in ("dpo", "kto"):
        for given in feedback.by_session(driver, preferences=format_name == "dpo"):
            thread = threads.ending_in(given.receipt)
            if given.over:
                yield from formats.dpo(given, thread, threads.ending_in(given.over))
            else:
                yield from formats.kto(given, thread, min_score)
        return
    for thread in threads:
        if format_name == "rollouts":
            yield from formats.rollouts(thread, min_score, partial(find_sample, driver))
        elif format_name == "sft":
            yield from formats.sft(thread, min_score)
        else:
            yield from formats.trajectory(thread, min_score)
    for receipt, model, is_aside, is_agents in answers_in_no_thread(driver):
        if is_aside:
            yield HeldBack(receipt, model, "aside")
        else:
            yield HeldBack(receipt, model, "not_kept" if is_agents else "no_consent")


def write(
    found: Iterator[RowOrHeldBack], format_name: Format, data: BinaryIO, manifest: BinaryIO
) -> Totals:
    totals, encode = Totals(), msgspec.json.Encoder().encode

    def note(**facts: object) -> None:
        manifest.write(encode(facts) + b"\n")

    note(type="export", format=format_name, time=timestamp(), byline=__version__)
    for outcome in found:
        totals.add(outcome)
        if isinstance(outcome, HeldBack):
            note(type="held_back", **outcome._asdict(), why=REASONS[outcome.reason])
            continue
        data.write(encode(outcome.row) + b"\n")
        for reply in outcome.replies:
            note(
                type="included",
                receipt=reply.receipt,
                model=reply.model,
                row=totals.rows,
                withheld=outcome.withheld,
                redacted=outcome.redacted,
            )
    note(type="totals", **vars(totals))
    return totals
