"""Makes the table of numbers for `byline probe`, from probe_texts.toml and real tokenizers.

    byline tokenizers --fetch
    .venv/bin/python scripts/probe_table.py

It writes nothing unless every pair of tokenizers can be told apart, in every draw of texts.
"""

import re
import sys
import tomllib
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from random import Random

import msgspec
import tokenizers
from huggingface_hub import hf_hub_download

from byline.core.config import Home
from byline.llm.fingerprints.probing import table as probe_table
from byline.llm.fingerprints.probing.fitting import TOLERANCE
from byline.llm.fingerprints.probing.table import Lengths, ProbeTable, TokenizerEntry
from byline.llm.fingerprints.tokenizers import Tokenizer, catalog, how_to_install, load_tokenizers

TEXTS = Path(__file__).with_name("probe_texts.toml")
TABLE = Path(probe_table.__file__).with_name("table.json")

# Those that only probes use: each one's maker, and its repository on the hub.
FROM_THE_HUB = {
    "smollm2": ("huggingface", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "smollm3": ("huggingface", "HuggingFaceTB/SmolLM3-3B"),
    "granite-4": ("ibm", "ibm-granite/granite-4.0-350m"),
    "gpt-2": ("openai", "openai-community/gpt2"),
}
DRAWS_CHECKED = 1000


def all_tokenizers(cache: Path) -> list[Tokenizer]:
    fetched = load_tokenizers(cache)
    if len(fetched) < len(catalog().tokenizers):
        sys.exit(how_to_install())
    from_hub = (
        Tokenizer(name, (maker,), hub_counter(repo, cache))
        for name, (maker, repo) in FROM_THE_HUB.items()
    )
    return [*fetched.values(), *from_hub]


def hub_counter(repo: str, cache: Path) -> Callable[[str], int]:
    path = hf_hub_download(repo, "tokenizer.json", cache_dir=cache / "hub")
    tokenizer = tokenizers.Tokenizer.from_file(path).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


def length_within_text(tokenizer: Tokenizer, phrase: str) -> int:
    """Between two words, since a tokenizer may treat a text's ends specially."""
    return tokenizer.count(f"time {phrase} time") - tokenizer.count("time time")


def make_table(counters: list[Tokenizer]) -> ProbeTable:
    texts = tomllib.loads(TEXTS.read_text())
    every_phrase = [phrase for pool in texts["phrases"].values() for phrase in pool]
    alike: dict[tuple[int, ...], list[Tokenizer]] = {}
    for it in counters:
        lengths = tuple(length_within_text(it, phrase) for phrase in every_phrase)
        alike.setdefault(lengths, []).append(it)
    distinct = [group[0] for group in alike.values()]

    def measure(pool: list[str], length: Callable[[Tokenizer, str], int]) -> Lengths:
        return {text: tuple(length(it, text) for it in distinct) for text in pool}

    return ProbeTable(
        tuple(map(entry_for, alike.values())),
        measure(texts["openings"], lambda it, text: it.count(f"{text} time") - 1),
        measure(texts["closings"], lambda it, text: it.count(f"time {text}") - it.count("time")),
        {kind: measure(pool, length_within_text) for kind, pool in texts["phrases"].items()},
    )


def entry_for(group: list[Tokenizer]) -> TokenizerEntry:
    families = dict.fromkeys(family for it in group for family in it.families)
    return TokenizerEntry(group[0].name, tuple(families), tuple(it.name for it in group[1:]))


def faults(table: ProbeTable, counters: list[Tokenizer]) -> Iterator[str]:
    for (m, one), (n, other) in combinations(enumerate(table.tokenizers), 2):
        if (margin := table.margin(m, n)) <= 2 * TOLERANCE:
            yield f"{one.name} and {other.name} can be as close as {margin} tokens."
    names = {name: it.name for it in table.tokenizers for name in (it.name, *it.same)}
    random = Random(0)
    samples = [it for _ in range(DRAWS_CHECKED) for it in table.draw(random)]
    for tokenizer in counters:
        for sample in samples:
            if tokenizer.count(sample.text) != table.lengths(sample)[names[tokenizer.name]]:
                yield f"Under {tokenizer.name}, this is not the sum of its parts: {sample.text}"
                break


def main() -> None:
    counters = all_tokenizers(Home.locate().cache)
    table = make_table(counters)
    if found := list(faults(table, counters)):
        sys.exit("\n".join(found))
    written = msgspec.json.format(msgspec.json.encode(table), indent=1).decode()
    # Each row of numbers goes on one line.
    TABLE.write_text(re.sub(r"\[[^][{}]*\]", lambda row: "".join(row[0].split()), written) + "\n")
    pairs = combinations(range(len(table.tokenizers)), 2)
    margins = {(m, n): table.margin(m, n) for m, n in pairs}
    closest = min(margins, key=lambda pair: margins[pair])
    names = " and ".join(table.tokenizers[it].name for it in closest)
    print(
        f"{len(margins)} pairs. The closest, {names}, differ by {margins[closest]} tokens or more."
    )


if __name__ == "__main__":
    main()
