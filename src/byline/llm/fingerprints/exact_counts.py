"""Two checks on what is probable: that counts match a maker's exactly, and are not a gateway's.

Probabilities only rank the candidates that are known. A maker that is not among them can come
nearer to one than to any other, but seldom matches it token for token.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import TYPE_CHECKING

from byline.llm.fingerprints.counts import Count

if TYPE_CHECKING:
    from byline.llm.fingerprints.likelihood import Table

_MOST = 2 / 3
_USUAL = 0.1  # Of a template's recorded conversations, for a constant to be its own.
_REPEATED = 3  # Different texts, for a constant that was never recorded to be taken as one.
_TOKENS_PER_SLIP = 200  # A model does not always write the tokens that its tokenizer would.
_FRAMING = 12  # Any template can add this much to a text. More is a mark in itself.
# Hosts rewrite tool calls and shown reasoning, so only these count against a template.
_PLAIN = ("text", "text_after_reasoning", "prompt", "prompt_of_two")
_GATEWAYS_USE = ("o200k", "cl100k")


def bear_out(counts: Sequence[Count], family: str, table: "Table") -> bool:
    """Most match one of its templates exactly, and one would not under most other tokenizers."""
    return any(_tells(*it) for it in _matching(counts, family, table))


def fit_exactly(counts: Sequence[Count], family: str, table: "Table") -> bool:
    """As `bear_out`, though other tokenizers may give the same."""
    return any(_matching(counts, family, table))


def recounted_with(counts: Sequence[Count]) -> str | None:
    """The tokenizer of OpenAI's with which a gateway could have made these counts itself.

    It sees no template, so it bills a reply's bare text, and a prompt's with a little framing.
    """
    for tokenizer in _GATEWAYS_USE:
        if sum(_is_bare(it, tokenizer) for it in counts) >= _MOST * len(counts):
            return tokenizer
    return None


def _matching(counts: Sequence[Count], family: str, table: "Table") -> Iterator[tuple[Count, str]]:
    """The exact counts, with their tokenizer, under each of its templates that most match."""
    for name, template in table.templates.items():
        tokenizer = template.tokenizer
        if template.family != family or any(tokenizer not in it.counted for it in counts):
            continue
        exact = list(_exact(counts, tokenizer, table.constants.get(name, {})))
        off = sum(it.kind in _PLAIN for it in counts) - sum(it.kind in _PLAIN for it in exact)
        if len(exact) >= _MOST * (len(exact) + off):
            yield from ((count, tokenizer) for count in exact)


def _exact(
    counts: Sequence[Count], tokenizer: str, recorded: dict[str, dict[str, int]]
) -> Iterator[Count]:
    for kind in {it.kind for it in counts}:
        alike = [it for it in counts if it.kind == kind]
        usual = _usual(kind, [_added(it, tokenizer) for it in alike], recorded.get(kind, {}))
        for count in alike:
            slips = count.counted[tokenizer] // _TOKENS_PER_SLIP
            if any(abs(_added(count, tokenizer) - it) <= slips for it in usual):
                yield count


def _usual(kind: str, added: Sequence[int], recorded: dict[str, int]) -> list[int]:
    """A host can wrap a prompt as it likes. A new constant on replies may be another maker's."""
    least = _USUAL * sum(recorded.values())
    usual = [int(constant) for constant, times in recorded.items() if times >= least]
    if kind.startswith("prompt") or not recorded:
        usual += (constant for constant, times in Counter(added).items() if times >= _REPEATED)
    return usual


def _tells(count: Count, tokenizer: str) -> bool:
    is_apart = count.counted[tokenizer] != median(count.counted.values())
    return is_apart or _added(count, tokenizer) > _FRAMING


def _is_bare(count: Count, tokenizer: str) -> bool:
    most = _FRAMING if count.kind.startswith("prompt") else 0
    return tokenizer in count.counted and 0 <= _added(count, tokenizer) <= most


def _added(count: Count, tokenizer: str) -> int:
    return count.billed - count.counted[tokenizer]
