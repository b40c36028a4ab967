"""The table of phrases, and of their lengths under each tokenizer."""

from functools import cache
from importlib.resources import files
from random import Random

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from byline.llm.fingerprints.probing.result import Sample

PHRASES_TO_A_TEXT = 4
BASELINE = "words"

Lengths = dict[str, tuple[int, ...]]  # A text's tokens, for each tokenizer in the table's order.


class TokenizerEntry(Struct, frozen=True):
    """One tokenizer, or several that count alike."""

    name: str
    families: tuple[str, ...]
    same: tuple[str, ...] = ()  # The others.


class ProbeTable(Struct, frozen=True):
    """Tokenizers split at spaces, so a text's length is the sum of its parts' lengths."""

    tokenizers: tuple[TokenizerEntry, ...]
    openings: Lengths
    closings: Lengths  # These and the phrases are counted with the space before them.
    phrases: dict[str, Lengths]  # By kind.

    def draw(self, random: Random) -> list[Sample]:
        """A text of each kind in a random order, all with one opening and one closing."""
        opening, closing = random.choice([*self.openings]), random.choice([*self.closings])
        return [
            Sample(kind, opening, tuple(random.sample([*pool], PHRASES_TO_A_TEXT)), closing)
            for kind, pool in random.sample([*self.phrases.items()], len(self.phrases))
        ]

    def lengths(self, sample: Sample) -> dict[str, int]:
        """By tokenizer. It is empty for an older table's text that this one lacks."""
        try:
            parts = [self.phrases[sample.kind][it] for it in sample.phrases]
            parts += [self.openings[sample.opening], self.closings[sample.closing]]
        except KeyError:
            return {}
        return {it.name: sum(part[n] for part in parts) for n, it in enumerate(self.tokenizers)}

    def families_of(self, names: tuple[str, ...]) -> tuple[str, ...]:
        users = (family for it in self.tokenizers if it.name in names for family in it.families)
        return tuple(dict.fromkeys(users))

    def margin(self, one: int, other: int) -> int:
        """The least by which two tokenizers' counts differ in shape, over every possible draw.

        A lane adds an unknown constant, so only the gap between two kinds of text is evidence.
        """
        lows, highs = [], []
        for pool in self.phrases.values():
            gaps = sorted(lengths[one] - lengths[other] for lengths in pool.values())
            lows.append(sum(gaps[:PHRASES_TO_A_TEXT]))
            highs.append(sum(gaps[-PHRASES_TO_A_TEXT:]))
        return max(max(lows) - min(highs), 0)


@cache
def built_in_table() -> ProbeTable:
    return msgspec.json.decode(
        files(__package__).joinpath("table.json").read_bytes(), type=ProbeTable
    )


def reordered(sample: Sample, random: Random) -> Sample:
    """Another text of the same length, which no cache of replies can answer."""
    phrases = sample.phrases
    while phrases == sample.phrases:
        phrases = tuple(random.sample(phrases, len(phrases)))
    return replace(sample, phrases=phrases, prompt=0, cached=0)
