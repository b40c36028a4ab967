"""Counting, from their transcripts, the agent's answers that no proxy stayed up to count."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from byline.audit.counting import unless_reasoning
from byline.audit.databases import parsed
from byline.audit.readers.byline_store import can_be_counted, sample_of
from byline.llm.fingerprints.counts import Measurement, is_countable, measure_each
from byline.llm.fingerprints.samples import Sample
from byline.llm.fingerprints.tokenizers import Tokenizer, one_at_a_time
from byline.llm.providers.wire import count, obj
from byline.store import Database
from byline.store.ledger.measurements import add_measurement, unmeasured_answers

_LATEST = 200  # Of a model's replies. Most of an agent's are tool calls, which are not counted.


def count_late(
    database: Database,
    models: Iterable[str],
    session: str | None,
    tokenizers: Mapping[str, Tokenizer],
    on_start: Callable[[int], None],
) -> set[str]:
    """Stores their measurements, and returns the models that have new ones."""
    waiting = [(model, *it) for model in models for it in _countable(database, model, session)]
    if not (waiting and tokenizers):
        return set()
    on_start(len(waiting))
    measured = measure_each([sample for *_, sample in waiting], one_at_a_time(tokenizers))
    for (_, receipt, _), found in zip(waiting, measured, strict=True):
        # An empty one is kept too, or the tokenizers would be loaded for it every time.
        kept = unless_reasoning(found, hides_reasoning=True) or Measurement()
        add_measurement(database, receipt, kept)
    return {model for model, *_ in waiting}


def _countable(database: Database, model: str, session: str | None) -> Iterator[tuple[str, Sample]]:
    for stored in database.query(unmeasured_answers, model, session, _LATEST):
        answer = obj(parsed(stored.entry))
        sample = sample_of(answer, count(stored.billed))
        if can_be_counted(answer, stored.changes) and is_countable(sample):
            yield stored.receipt, sample
