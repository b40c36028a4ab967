"""Measuring a `Sample`: how its billed tokens compare with each tokenizer's count of its text."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from byline.llm.fingerprints.samples import Sample
from byline.llm.fingerprints.tokenizers import Tokenizer
from byline.llm.providers.wire import dumps, object_in

LONGEST = 20_000  # Characters. More would take long to count, and say nothing more.
_PER_PARAMETER = 15  # Claude writes a call's arguments in tags, where others write JSON.
_REASONING_STEP = 64  # OpenAI rounds the reasoning that it reports down to this.
# What a bill may hold beyond the text.
_SPARE_TOKENS = 2 * _REASONING_STEP
_SPARE_PER_CALL = 64
_WORST_TOKENIZER = 1.5  # How much longer an unknown one may make a text than any known one does.


class Count(Struct, frozen=True):
    """One billed number, beside what each tokenizer makes of the same text."""

    kind: str  # What was counted. Each kind has its own constants, and counts.toml lists them.
    billed: int
    counted: dict[str, int]


class Overbilling(Struct, frozen=True):
    """A bill for more output tokens than the reply's text can hold. Reported reasoning is apart."""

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
    output = overbilling = None
    if billed := _billed_for_what_is_shown(sample):
        output = _count_output(sample, billed, tokenizers)
        overbilling = _overbilling(sample, billed, output)
    counts = tuple(filter(None, (output, _count_prompt(sample, tokenizers))))
    return Measurement(counts, overbilling) if counts or overbilling else None


def _billed_for_what_is_shown(sample: Sample) -> int:
    """0 if that cannot be known."""
    if not sample.whole or not (sample.text or sample.calls):
        return 0
    if sample.reasoning_tokens:
        return max(sample.output_tokens - sample.reasoning_tokens, 0)
    return 0 if sample.sealed else sample.output_tokens


def _shown(sample: Sample) -> list[str]:
    reasoning = "" if sample.reasoning_tokens else sample.reasoning
    return [reasoning, sample.text, *(piece for call in sample.calls for piece in call)]


def _count_output(sample: Sample, billed: int, tokenizers: Mapping[str, Tokenizer]) -> Count | None:
    shown = _shown(sample)
    if not tokenizers or len(sample.calls) > 1 or sum(map(len, shown)) > LONGEST:
        return None
    if sample.reasoning_tokens and sample.reasoning_tokens % _REASONING_STEP == 0:
        return None
    kind = "text"
    if sample.calls:
        kind = "text_and_call" if sample.text else "call"
    if sample.reasoning_tokens:
        kind += "_after_reasoning"
    elif sample.reasoning:
        kind += "_with_reasoning"
    counted = {}
    for name, tokenizer in tokenizers.items():
        if sample.calls and "anthropic" in tokenizer.families:
            counted[name] = _total(tokenizer, shown[:-1]) + _in_tags(tokenizer, shown[-1])
        else:
            counted[name] = _total(tokenizer, shown)
    return Count(kind, billed, counted)


def _in_tags(tokenizer: Tokenizer, arguments: str) -> int:
    return sum(
        _PER_PARAMETER + _total(tokenizer, (key, value if type(value) is str else dumps(value)))
        for key, value in (object_in(arguments) or {}).items()
    )


def _count_prompt(sample: Sample, tokenizers: Mapping[str, Tokenizer]) -> Count | None:
    """Only a conversation's first: how a prompt grows adds little, and misnames unknown makers."""
    texts = sample.prompt
    if not (tokenizers and sample.prompt_tokens and 0 < len(texts) <= 2):
        return None
    if sum(map(len, texts)) > LONGEST:
        return None
    counted = {name: _total(tokenizer, texts) for name, tokenizer in tokenizers.items()}
    return Count("prompt" if len(texts) == 1 else "prompt_of_two", sample.prompt_tokens, counted)


def _total(tokenizer: Tokenizer, texts: Iterable[str]) -> int:
    return sum(map(tokenizer.count, filter(None, texts)))


def _overbilling(sample: Sample, billed: int, output: Count | None) -> Overbilling | None:
    spare = _SPARE_TOKENS + _SPARE_PER_CALL * len(sample.calls)
    # Reasoning that is shown may be a summary, or a placeholder such as Nova's "[REDACTED]".
    if billed <= spare or (sample.reasoning and not sample.reasoning_tokens):
        return None
    # No token is shorter than a byte. The tags around a parameter can be longer than its JSON.
    most = sum(len(text.encode(errors="replace")) for text in _shown(sample))
    most += _PER_PARAMETER * sum(arguments.count('":') for _, arguments in sample.calls)
    if output:
        most = min(most, int(_WORST_TOKENIZER * max(output.counted.values())))
    return Overbilling(billed, most + spare) if billed > most + spare else None
