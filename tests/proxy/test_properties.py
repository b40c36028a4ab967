"""Seeded properties of the codecs, the client dialects and the hand-off, with no server."""

import json
import re
from operator import add
from string import ascii_lowercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byline.core.catalog import LaneKind, Model, kinds
from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Document,
    Image,
    Message,
    ModelError,
    Native,
    Reasoning,
    Reply,
    Request,
    Text,
    TextDelta,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
)
from byline.llm.compat import CLIENT_DIALECTS
from byline.llm.compat.blocks import Blocks
from byline.llm.compat.delivery import Delivery
from byline.llm.providers import CODECS, ReplyReader, Target
from byline.llm.providers.reader import deltas_of
from byline.llm.routing.handoff import hand_off
from byline.llm.routing.reasoning_lookup import KnownReasoning, RequestClues
from byline.llm.routing.relay import RelayedRequest, restored
from tests.doubles import DOUBLES, ONE_OF_EACH_DIALECT
from tests.proxy.harness import hello

pytestmark = pytest.mark.slow

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
every_face = pytest.mark.parametrize("dialect", CLIENT_DIALECTS)

words = st.text(min_size=1, max_size=12).filter(str.strip)
# Not from_regex, which is far slower to draw from.
names = st.builds(add, st.sampled_from(ascii_lowercase), st.text(f"{ascii_lowercase}_", max_size=8))
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)
arguments = st.dictionaries(names, values, max_size=2).map(json.dumps)
files = st.sampled_from([Image("image/png", "aGk="), Document("application/pdf", "aGk=")])


def target_for(dialect, issuer="here"):
    return Target("model", issuer, LaneKind(dialect), Model())


def meaning(messages):
    """What a history says, whatever its messages' bounds and its JSON's spacing."""

    def of(part):
        if isinstance(part, ToolCall):
            return part.name, json.loads(part.arguments)
        return part.text if isinstance(part, Text | ToolResult) else part.url

    return [(m.role, of(p)) for m in messages for p in m.parts if not isinstance(p, Reasoning)]


@st.composite
def tidy_histories(draw):
    messages = [Message("user", (Text(draw(words)), *draw(st.lists(files, max_size=2))))]
    for turn in range(draw(st.integers(0, 3))):
        calls = [
            ToolCall(f"c{turn}_{n}", draw(names), draw(arguments))
            for n in range(draw(st.integers(0, 3)))
        ]
        messages.append(Message("assistant", (Text(draw(words)), *calls)))
        results = [ToolResult(call.id, draw(words)) for call in calls]
        messages.append(Message("user", tuple(results or [Text(draw(words))])))
    return tuple(messages)


@every_face
@seeded
@given(messages=tidy_histories(), system=words, tools=st.lists(names, unique=True, max_size=2))
def test_a_request_survives_the_round_trip(dialect, messages, system, tools):
    offered = tuple(Tool(name, "About", {"type": "object"}) for name in tools)
    request = Request(messages, system, offered, max_output=500, sampling={"temperature": 0.5})
    back = (
        CLIENT_DIALECTS[dialect]
        .decode_request(CODECS[dialect].encode_request(request, target_for(dialect)))
        .request
    )
    assert meaning(back.messages) == meaning(messages)
    assert (back.system, back.tools, back.max_output, back.sampling) == (
        system,
        offered,
        500,
        request.sampling,
    )


@st.composite
def replies(draw):
    thinking = draw(
        st.lists(
            st.builds(Reasoning, st.just("readable"), words, st.just(Native("", {}))), max_size=1
        )
    )
    said = draw(st.lists(words.map(Text), max_size=1))
    calls = draw(st.lists(st.builds(ToolCall, st.just("same"), names, arguments), max_size=3))
    stop = draw(st.sampled_from(["tool_calls" if calls else "end", "length", "refusal"]))
    usage = Usage(*draw(st.tuples(*[st.integers(0, 10**6)] * 4)))
    return Reply(Message("assistant", (*thinking, *said, *calls)), stop, usage, "model")


@every_face
@pytest.mark.parametrize("stream", [False, True])
@seeded
@given(reply=replies())
def test_a_reply_survives_the_round_trip(dialect, stream, reply):
    client = CLIENT_DIALECTS[dialect]
    asked = hello(
        dialect,
        "model",
        stream=stream,
        stream_options={"include_usage": True},
        thinking={"type": "adaptive"},
    )
    delivery, lane = (
        Delivery(client, client.decode_request(asked), "handle"),
        ReplyReader(CODECS["chat"], ""),
    )
    delivery.expect(lane, "model", {})
    list(lane.feed(b": a stream\n"))
    written = delivery.feed(list(deltas_of(reply))) + delivery.finish(reply)

    reader = ReplyReader(CODECS[dialect], "")
    list(reader.feed(written))
    back = reader.finish()[1]
    assert meaning([back.message]) == meaning([reply.message])
    assert [r.text for r in back.message.reasoning] == [r.text for r in reply.message.reasoning]
    assert (back.stop, back.usage, back.reported) == (reply.stop, reply.usage, "model")


@seeded
@given(reply=replies(), data=st.data())
def test_blocks_are_whole_and_in_turn_however_the_deltas_interleave(reply, data):
    queues = [[TextDelta(character) for character in reply.message.text]]
    for n, call in enumerate(reply.message.calls):
        queues.append(
            [CallStart(n, "", call.name), *(ArgumentsDelta(n, c) for c in call.arguments)]
        )
    blocks, steps = Blocks("handle", {}, with_reasoning=False), []
    # The stream may stop at any point, and leave the rest to its last event.
    for pick in data.draw(st.lists(st.sampled_from(range(len(queues))), max_size=80)):
        if queues[pick]:
            steps += blocks.feed(queues[pick].pop(0))
    steps += blocks.finish(reply)
    assert re.fullmatch(r"(oa*c)*", "".join(step.verb[0] for step in steps))
    assert "".join(b.text for b in blocks.all if not b.call) == reply.message.text
    assert [(b.call.name, b.text) for b in blocks.all if b.call] == [
        (c.name, c.arguments) for c in reply.message.calls
    ]


foreign = st.just(
    Native("there", {"thoughtSignature": "SECRET", "signature": "SECRET", "id": "SECRET"})
)
ids = st.sampled_from(["a", "b", "f.g:0", "x" * 70, "é"])
untidy_messages = st.one_of(
    st.builds(
        Message,
        st.just("assistant"),
        st.lists(
            st.builds(Text, st.text(max_size=3), st.none() | foreign)
            | st.builds(Reasoning, st.just("signed"), st.just("SECRET"), foreign)
            | st.builds(
                ToolCall,
                ids,
                st.text(max_size=70),
                arguments | st.text(max_size=3),
                st.none() | foreign,
            ),
            max_size=4,
        ).map(tuple),
    ),
    st.builds(
        Message,
        st.just("user"),
        st.lists(
            st.builds(Text, st.text(max_size=3)) | st.builds(ToolResult, ids, st.text(max_size=3)),
            max_size=3,
        ).map(tuple),
    ),
)
ASK = Message("user", (Text("Go"),))


@pytest.mark.parametrize("kind", [*ONE_OF_EACH_DIALECT, "deepseek", "openrouter"])
@seeded
@given(messages=st.lists(untidy_messages, max_size=6), more=st.lists(untidy_messages, max_size=3))
def test_any_history_is_accepted_holds_nothing_foreign_and_keeps_its_prefix(
    shared_gateway, kind, messages, more
):
    double = shared_gateway.lanes[kind]
    target = Target(double.models[0], "here", kinds()[kind], Model())
    earlier = (ASK, *messages, ASK)
    before, _ = hand_off(Request(earlier), target)
    after, _ = hand_off(Request((*earlier, Message("assistant", (Text("Hi"),)), *more)), target)
    assert after.messages[: len(before.messages)] == before.messages
    body = CODECS[target.kind.dialect].encode_request(after, target)
    assert "SECRET" not in json.dumps(body)
    assert double.check(body, {"anthropic-version": "2023-06-01"}) == []


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


@every_face
@settings(seeded, max_examples=400)
@given(messages=tidy_histories(), data=st.data())
def test_a_damaged_request_is_refused_or_sent_but_never_a_crash(dialect, messages, data):
    request = Request(
        messages, "System", (Tool("f", "", {"type": "object", "anyOf": [{}]}),), 500, "low"
    )
    body = json.loads(json.dumps(CODECS[dialect].encode_request(request, target_for(dialect))))
    for _ in range(2):
        spots = list(places(body))
        holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        holder[key] = data.draw(values)
    client, known = CLIENT_DIALECTS[dialect], KnownReasoning({}, frozenset())
    for kind in DOUBLES:
        target = Target("model", "here", kinds()[kind], Model(reasoning="budget"))
        try:
            inbound = client.decode_request(body)
            RequestClues.of(inbound.request)
            if target.kind.dialect == dialect:
                RelayedRequest(client, inbound, known, target, stream=True)
            else:
                translation, _ = hand_off(restored(inbound, known, target)[0], target)
                CODECS[target.kind.dialect].encode_request(translation, target)
        except ModelError as error:
            assert error.failure.kind in ("bad_request", "unsupported")
