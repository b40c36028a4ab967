"""Real replies and real requests, played through the proxy."""

import json
from contextlib import suppress

import pytest

from byline.core.conversation import ModelError
from byline.llm.providers import CODECS, ReplyReader
from tests.doubles.player import Player
from tests.proxy.harness import PATHS
from tests.proxy.sdks import TALKS
from tests.recordings import exchanges

pytestmark = pytest.mark.slow

STATEFUL = ("previous_response_id", "background")


def successes(dialect):
    for exchange in exchanges(dialect):
        if exchange["status"] == 200:
            reader = ReplyReader(CODECS[dialect], "")
            with suppress(ModelError):  # Two streams end in an error.
                list(reader.feed(exchange["body"].encode()))
                yield exchange, reader.finish()[1]


@pytest.mark.parametrize("lane", CODECS)
@pytest.mark.parametrize("sdk", TALKS)
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_every_reply_reaches_every_client_whole(bare_gateway, sdk, lane):
    player = bare_gateway.lane(lane, "tape", double=Player())
    played = list(successes(lane))
    assert len(played) == {"chat": 441, "responses": 351, "messages": 282, "gemini": 445}[lane]
    for exchange, reply in played:
        player.play(exchange)
        heard = TALKS[sdk](bare_gateway, stream=exchange["stream"]).ask(player.name)
        # Only Responses has other forms of call. Any other client gets them as functions.
        calls = [c for c in reply.message.calls if c.form == "function" or sdk != "responses"]
        assert heard.text == reply.message.text, exchange["id"]
        assert heard.calls == [(c.name, json.loads(c.arguments)) for c in calls], exchange["id"]
        if reply.usage:
            assert heard.tokens[0] == reply.usage.prompt, exchange["id"]
            assert heard.tokens[2] == reply.usage.output, exchange["id"]
            assert bare_gateway.receipt.usage == reply.usage, exchange["id"]


@pytest.mark.parametrize(
    ("dialect", "counts"),
    [("chat", (461, 443)), ("responses", (392, 309)), ("messages", (284, 268))],
)
def test_every_request_is_accepted_on_a_lane_of_its_own_dialect(bare_gateway, dialect, counts):
    player = bare_gateway.lane(dialect, "tape", double=Player())
    answer_with = next(exchange for exchange, _ in successes(dialect) if not exchange["stream"])
    taken = untouched = 0
    for exchange in exchanges(dialect):
        request = exchange["request"] | {"model": player.name}
        compacts = exchange["url"].endswith("/compact")
        player.play(answer_with)
        path = f"{PATHS[dialect]}/compact" if compacts else PATHS[dialect]
        answer = bare_gateway.send(path, request)
        if answer.status != 200:
            named = (
                "compaction" if compacts or '"compaction"' in json.dumps(request["input"]) else ""
            )
            names = [named, *(name for name in STATEFUL if request.get(name))]
            assert any(name and name in answer.text for name in names), exchange["id"]
            continue
        taken += 1
        if all("of the reply" in change for change in bare_gateway.receipt.changes):
            untouched += 1
            ours = ("model", "store", "include", "stream_options")
            sent = {k: v for k, v in player.requests[0].items() if k not in ours}
            assert sent == {k: v for k, v in request.items() if k not in ours}, exchange["id"]
    # Most of the rest hold reasoning or item ids that never passed through this store.
    assert (taken, untouched) == counts
