"""Measuring a `Sample`: how its billed tokens compare with each tokenizer's count of its text."""

from collections.abc import Iterable, Mapping, Sequence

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
    return measure_each([sample], tokenizers.values())[0]


def measure_each(
    samples: Sequence[Sample], tokenizers: Iterable[Tokenizer]
) -> list[Measurement | None]:
    """As `measure`. It is done with each tokenizer before it takes the next."""
    counts = [(_output_count(sample), _prompt_count(sample)) for sample in samples]
    for tokenizer in tokenizers:
        for sample, (output, prompt) in zip(samples, counts, strict=True):
            if output:
                output.counted[tokenizer.name] = _output_tokens(sample, tokenizer)
            if prompt:
                prompt.counted[tokenizer.name] = _total(tokenizer, sample.prompt)
    return [_measurement(sample, *own) for sample, own in zip(samples, counts, strict=True)]


def is_countable(sample: Sample) -> bool:
    """Whether tokenizers would have anything to count."""
    return bool(_output_count(sample) or _prompt_count(sample))


def _measurement(sample: Sample, output: Count | None, prompt: Count | None) -> Measurement | None:
    counts = tuple(it for it in (output, prompt) if it and it.counted)
    overbilling = _overbilling(sample, _billed_for_what_is_shown(sample), output)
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


def _output_count(sample: Sample) -> Count | None:
    """With nothing counted yet."""
    billed = _billed_for_what_is_shown(sample)
    if not billed or len(sample.calls) > 1 or sum(map(len, _shown(sample))) > LONGEST:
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
    return Count(kind, billed, {})


def _output_tokens(sample: Sample, tokenizer: Tokenizer) -> int:
    shown = _shown(sample)
    if sample.calls and "anthropic" in tokenizer.families:
        return _total(tokenizer, shown[:-1]) + _in_tags(tokenizer, shown[-1])
    return _total(tokenizer, shown)


def _in_tags(tokenizer: Tokenizer, arguments: str) -> int:
    return sum(
        _PER_PARAMETER + _total(tokenizer, (key, value if type(value) is str else dumps(value)))
        for key, value in (object_in(arguments) or {}).items()
    )


def _prompt_count(sample: Sample) -> Count | None:
    """Only a conversation's first: how a prompt grows adds little, and misnames unknown makers."""
    texts = sample.prompt
    if not (sample.prompt_tokens and 0 < len(texts) <= 2) or sum(map(len, texts)) > LONGEST:
        return None
    return Count("prompt" if len(texts) == 1 else "prompt_of_two", sample.prompt_tokens, {})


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
    if output and output.counted:
        most = min(most, int(_WORST_TOKENIZER * max(output.counted.values())))
    # A host can report fewer reasoning tokens than the reasoning that it shows took.
    most += max(len(sample.reasoning.encode(errors="replace")) - (sample.reasoning_tokens or 0), 0)
    return Overbilling(billed, most + spare) if billed > most + spare else None
