"""The proxy reads the fields that a reseller passes on, though they come at a stream's end."""

from itertools import product

import pytest

from tests.audit.test_passed_through import FROM_GOOGLE, chat
from tests.doubles.player import Player
from tests.proxy.harness import hello

pytestmark = pytest.mark.slow


def test_a_native_finish_reason_or_a_suppliers_usage_names_the_maker(bare_gateway):
    player = bare_gateway.lane("chat", "tape", double=Player())
    for stream, passed in product((False, True), ({"native": "STOP"}, {"supplied": FROM_GOOGLE})):
        exchange = chat("claude-opus-5", stream, **passed) | {"headers": {}}
        if stream:  # Only the first two events are kept whole.
            exchange["body"] = exchange["body"].partition("\n\n")[0] + "\n\n" + exchange["body"]
        player.play(exchange)
        bare_gateway.send("chat", hello("chat", "tape/claude-opus-5", stream=stream))
        assert (bare_gateway.receipt.verdict, bare_gateway.receipt.family) == ("mismatch", "google")
