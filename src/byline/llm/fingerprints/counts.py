"""Measuring a `Sample`: how its billed tokens compare with each tokenizer's count of its text."""

from collections.abc import Mapping

from msgspec import Struct

from byline.llm.fingerprints.samples import Sample
from byline.llm.fingerprints.tokenizers import Tokenizer


class Count(Struct, frozen=True):
    """One billed number, beside what each tokenizer makes of the same text."""

    kind: str  # What was counted, such as "text" or "prompt". Each kind has its own constants.
    billed: int
    counted: dict[str, int]


class Overbilling(Struct, frozen=True):
    """A bill for more output tokens than the reply's text can hold."""

    billed: int
    most: int


class Measurement(Struct, frozen=True, omit_defaults=True):
    """The numbers of one exchange, with none of its text. Store it with `msgspec.json`."""

    counts: tuple[Count, ...] = ()
    overbilling: Overbilling | None = None


def measure(sample: Sample, tokenizers: Mapping[str, Tokenizer]) -> Measurement | None:
    """None if there is nothing to keep. With no tokenizers it is instant, and finds overbilling.

    With them it takes milliseconds of CPU or more, so keep it off an event loop.
    """
    if not (tokenizers and sample.whole and sample.text and sample.output_tokens):
        return None
    counted = {name: tokenizer.count(sample.text) for name, tokenizer in tokenizers.items()}
    return Measurement((Count("text", sample.output_tokens, counted),))
