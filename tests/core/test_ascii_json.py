import json
import random
from datetime import UTC, datetime

import pytest

from byline.core import ascii_json
from byline.core.conversation import receipt, timestamp
from byline.store.ledger.chain import new_row_hash, row_hash

TEXTS = [*map(chr, range(0x100)), "\u2028", "\U0001f600", "\ud83d", '"a": [1,2]\\', ""]


def test_any_text_is_written_as_the_standard_library_writes_it():
    for text in TEXTS:
        value = {"b": [text, None, 7, 0.25, (), {}], "a_": text, "a": True}
        assert ascii_json.spaced(value) == json.dumps(value)
        assert ascii_json.canonical(value) == json.dumps(
            value, sort_keys=True, separators=(",", ":")
        )


def test_a_new_row_has_the_hash_that_will_be_checked():
    chance = random.Random(0)
    costs = [0.0, -0.0, -1e-7, 1e-4, 1e-5, 1e15, 1e16, float("inf"), float("nan")]
    costs += [10 ** chance.uniform(-12, 20) for _ in range(1000)]
    costs += [round(10 ** chance.uniform(-10, 3), 10) for _ in range(1000)]
    for cost in costs:
        row = {"seq": 2**40, "cost": cost, "reason": chance.choice(TEXTS), "changes": '["a"]'}
        row |= chance.choice([{}, {}, {"error": "left out"}])
        assert new_row_hash("before", row) == row_hash("before", row)


@pytest.mark.parametrize("microsecond", [0, 1, 120_000, 999_999])
def test_the_time_now_has_a_fixed_width(monkeypatch, microsecond):
    class Stopped:
        now = staticmethod(lambda _: datetime(2030, 1, 2, 3, 4, 5, microsecond, UTC))

    monkeypatch.setattr(receipt, "datetime", Stopped)
    assert timestamp() == f"2030-01-02T03:04:05.{microsecond:06}Z"
