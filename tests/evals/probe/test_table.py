"""The table of numbers: its margins, and its agreement with the real tokenizers."""

from itertools import combinations
from random import Random

import pytest
from msgspec.structs import replace

from byline.llm.fingerprints.probing.fitting import TOLERANCE, fit
from byline.llm.fingerprints.probing.table import PHRASES_TO_A_TEXT, ProbeTable
from byline.llm.fingerprints.tokenizers import catalog
from tests.evals.probe.lanes import NAMES, TABLE, counter

PAIRS = list(combinations(range(len(NAMES)), 2))


def counted(samples, count):
    return [replace(it, prompt=count(it.text)) for it in samples]


def test_no_draw_lets_two_tokenizers_fit():
    assert min(TABLE.margin(*pair) for pair in PAIRS) > 2 * TOLERANCE


def test_the_margin_is_that_of_the_worst_draw():
    pools = {kind: dict([*TABLE.phrases[kind].items()][:6]) for kind in ("chinese", "hindi")}
    small = replace(TABLE, phrases=pools)
    for one, other in PAIRS:
        chinese, hindi = (
            {
                sum(it[one] - it[other] for it in draw)
                for draw in combinations(pool.values(), PHRASES_TO_A_TEXT)
            }
            for pool in pools.values()
        )
        worst = min(abs(a - b) for a in chinese for b in hindi)
        overlap = min(chinese) <= max(hindi) and min(hindi) <= max(chinese)
        assert small.margin(one, other) == (0 if overlap else worst)


def test_a_tokenizer_that_the_table_lacks_is_not_taken_for_another():
    random = Random(1)
    for column, name in enumerate(NAMES):

        def without(rows, n=column):
            return {text: row[:n] + row[n + 1 :] for text, row in rows.items()}

        lacking = ProbeTable(
            tuple(it for it in TABLE.tokenizers if it.name != name),
            without(TABLE.openings),
            without(TABLE.closings),
            {kind: without(pool) for kind, pool in TABLE.phrases.items()},
        )
        for _ in range(5):
            assert fit(counted(TABLE.draw(random), counter(name)), lacking).outcome == "unknown"


def test_it_has_every_tokenizer_that_byline_can_fetch():
    for name, source in catalog().tokenizers.items():
        assert set(source.families) <= set(TABLE.families_of((name,))), "Run scripts/probe_table.py"


@pytest.mark.slow
def test_each_real_tokenizer_is_named(tokenizers):
    assert len(tokenizers) == len(catalog().tokenizers)
    random = Random(2)
    for name, tokenizer in tokenizers.items():
        for _ in range(10):
            samples = counted(TABLE.draw(random), tokenizer.count)
            assert fit(samples, TABLE) == ("named", (name,), 0, "")
