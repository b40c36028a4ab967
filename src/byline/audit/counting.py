"""Which of a log's responses have their tokens counted. Counting all would take hours."""

from collections.abc import Mapping, Sequence

from byline.audit.evidence import Evidence
from byline.audit.response import Response
from byline.llm.fingerprints import Judgement
from byline.llm.fingerprints.counts import Measurement, is_countable, measure, measure_each
from byline.llm.fingerprints.samples import Sample
from byline.llm.fingerprints.tokenizers import Tokenizer, one_at_a_time

# So many are all looked at. After that the gaps widen, so that the cost grows with the logarithm.
_OF_A_CONVERSATION, _OF_A_LANE = 24, 600
_TO_COMPARE = 20  # Counts of replies that signals have named show whether a lane recounts.


class Counting:
    """Measures a sample of each conversation's responses, and of each lane's."""

    def __init__(self, tokenizers: Mapping[str, Tokenizer], in_batches: bool = False) -> None:
        self._tokenizers, self._in_batches = tokenizers, in_batches
        self.wants_tokenizers = False  # They might have named a response that nothing else does.

    def measured(
        self, response: Response, judged: Judgement, conversation: Evidence, lane: Evidence
    ) -> Measurement | Sample | None:
        """A sample is one to keep for `measure_batch`."""
        if not (response.sample or response.measurement):
            return None
        is_named = judged.family is not None
        if not _is_due(conversation, is_named, _OF_A_CONVERSATION):
            return None
        if not _is_due(lane, is_named, _OF_A_LANE):
            return None
        if response.measurement or not response.sample:
            return response.measurement
        sample, tokenizers = response.sample(), self._tokenizers
        if not is_named:
            self.wants_tokenizers |= not tokenizers and sample.whole and sample.output_tokens > 0
        elif lane.offered[False] and lane.compared < _TO_COMPARE:
            lane.compared += 1
        else:  # Only its bill is checked, so a lane that signals name never loads a tokenizer.
            tokenizers = {}
        if self._in_batches and tokenizers and is_countable(sample):
            return sample
        return unless_reasoning(measure(sample, tokenizers), response.hides_reasoning)

    def measure_batch(self, samples: Sequence[Sample]) -> list[Measurement | None]:
        return measure_each(samples, one_at_a_time(self._tokenizers))


def unless_reasoning(found: Measurement | None, hides_reasoning: bool) -> Measurement | None:
    """Where a log hides its count, an excess is most likely reasoning, which spoils counts too."""
    return None if found and found.overbilling and hides_reasoning else found


def _is_due(evidence: Evidence, is_named: bool, all_of: int) -> bool:
    evidence.offered[is_named] += 1
    number = evidence.offered[is_named]
    # The step is odd, so that it meets both of two models that take turns.
    return number <= all_of or number % (2 ** (number // all_of).bit_length() + 1) == 0
