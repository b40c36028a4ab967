"""A short run of benchmarks/channel_kills.py."""

from collections import Counter

import pytest

from benchmarks import channel_kills


@pytest.mark.slow
def test_no_message_is_lost_or_run_twice_when_the_daemon_is_killed(tmp_path):
    figures, faults = channel_kills.run(tmp_path, kills=2, seed=1)
    assert figures["messages"] >= 2 and not any(faults.values()), faults


def test_the_check_finds_each_kind_of_fault():
    faults = channel_kills.judge(["a", "b", "c"], ["c", "b", "b"], Counter("bc"))
    assert faults == {"lost": 1, "run twice": 1, "unanswered": 1, "out of order": 1}
