"""A request that is built on a prepared prefix is, byte for byte, the one that is built afresh."""

import asyncio
import gc
import json
import random
import tracemalloc
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from functools import partial

import msgspec
import pytest
from msgspec.structs import replace

from byline.agent.exposure.private_files import PrivateFiles
from byline.core.catalog import LaneKind, Model
from byline.core.conversation import (
    Document,
    Image,
    Message,
    ModelError,
    Native,
    Reasoning,
    Request,
    Text,
    ToolCall,
    ToolResult,
)
from byline.core.conversation.prefixes import Checkpoints, History
from byline.llm.compat import CLIENT_DIALECTS
from byline.llm.compat.fields import MAX_CONTAINERS
from byline.llm.compat.prefix_parser import Prefix
from byline.llm.providers import CODECS, Target
from byline.llm.routing.reasoning import digests, last_lane
from byline.llm.routing.reasoning_lookup import KnownReasoning, keep
from byline.llm.routing.relay import RelayedRequest, can_relay, restored
from byline.llm.routing.routes import Needs
from byline.llm.routing.size import oversized
from byline.proxy.clients.admission import decode
from byline.proxy.endpoint import Endpoint
from byline.proxy.outbound import prepared, translated
from byline.proxy.prefix_cache import Owner, PrefixCache
from byline.sandbox.privacy import marking
from byline.store.access.tokens import create_token
from tests.doubles import Turn

TARGETS = [
    Target("model", issuer, kind, model)
    for issuer in ("here:1", "there:1")
    for kind, model in [
        (LaneKind("chat"), Model()),
        (LaneKind("chat", strict_history=True, older_chat=True), Model()),
        (LaneKind("chat", reasoning_placeholder=" ", documents=False), Model()),
        (LaneKind("chat", cache_markers="model"), Model()),
        (LaneKind("chat"), Model(images=False)),
        (LaneKind("messages"), Model(reasoning="budget")),
        (LaneKind("messages"), Model(reasoning="adaptive", images=False)),
        (LaneKind("responses"), Model()),
        (LaneKind("gemini"), Model(reasoning="encrypted")),
    ]
]
SEALED = {
    "chat": lambda seal: {"reasoning_content": seal},
    "messages": lambda seal: {"type": "thinking", "thinking": "Hm.", "signature": seal},
    "responses": lambda seal: {"type": "reasoning", "summary": [], "encrypted_content": seal},
}
MARK = {"type": "ephemeral"}


def said(chance):
    usual = f'{chance.random()} é "messages": ['
    return chance.choice([*[usual] * 6, "Again.", " ", "<think>Hm.</think> So."])


def exchange(chance, dialect):
    """A turn of the model and what answers it, now and then as untidy as real ones are."""
    thinking = Native(chance.choice(["here:1", "there:1"]), SEALED[dialect](str(chance.random())))
    calls = [
        ToolCall(chance.choice(["same", "a:b", f"c{chance.randrange(10**8)}"]), "read", '{"n":1}')
        for _ in range(chance.randrange(3))
    ]
    parts = [*[Reasoning("signed", "Hm.", thinking)] * chance.randrange(2), Text(said(chance))]
    images = (Image("image/png", "aGk="),) * (chance.random() < 0.1)
    answer = [ToolResult(it.id, said(chance), images=images) for it in calls]
    if not answer or chance.random() < 0.3:
        answer = [*answer[chance.randrange(2) :], Text(said(chance))]
    answer += [Document("application/pdf", "aGk=")] * (chance.random() < 0.01)
    messages = [Message("assistant", (*parts, *calls)), Message("user", tuple(answer))]
    return messages if chance.random() < 0.85 else [chance.choice(messages)]


def written(dialect, messages):
    return CODECS[dialect].encode_messages(messages, Target("", "", LaneKind(dialect), Model()))


def with_mark(item):
    item = deepcopy(item)
    if isinstance(item.get("content"), str):
        item["content"] = [{"type": "text", "text": item["content"]}]
    if item.get("content"):
        item["content"][-1]["cache_control"] = MARK
    return item


def result_of(request, build):
    try:
        outbound = build()
    except ModelError as error:
        return error.failure
    sizes = Needs.of(request), oversized(request.messages, 4), last_lane(request.messages)
    return outbound.body, outbound.changes, outbound.has_reasoning, outbound.path, sizes


def for_client(dialect, inbound, known, target, counts):
    def build():
        endpoint = Endpoint("", None, target)
        if can_relay(dialect, inbound, target):
            it = RelayedRequest(dialect, inbound, known, target, stream=True)
            way, request = "relayed", inbound.request
            outbound = prepared(it.body, endpoint, it.changes, request, it.has_reasoning, it.chunks)
        else:
            way, (request, changes) = "translated", restored(inbound, known, target)
            outbound = translated(request, endpoint)
            outbound.changes += changes
        counts[way] += len(outbound.chunks) > 1  # So one of them is from an earlier call.
        return outbound

    return result_of(inbound.request, build)


def recalled(inbound, dialect, state):
    """What a store might say. That stays the same for a turn until `state` changes."""
    kept, issued = {}, set()
    for place in inbound.spans:
        turn, chance = inbound.request.messages[place], random.Random(f"{state} {place}")
        if chance.random() < 0.4:
            issuer = chance.choice(["here:1", "there:1"])
            thinking = Reasoning("signed", "", Native(issuer, SEALED[dialect](f"{state}")))
            own = [part for part in turn.parts if isinstance(part, Text | ToolCall)]
            kept[place] = keep(Message("assistant", (thinking, *own)), f"h{place}", "m", issuer)
        if random.Random(f"{state // 2} {place} {state % 3}").random() < 0.6:
            issued.update(digests(turn))
    return KnownReasoning(kept, frozenset(issued))


@pytest.mark.parametrize("name", CLIENT_DIALECTS)
def test_a_clients_request_is_the_same_with_and_without_its_prefix(name):
    dialect, counts = CLIENT_DIALECTS[name], Counter()
    for seed in range(2 * len(TARGETS)):
        chance, target = random.Random(seed), TARGETS[seed % len(TARGETS)]
        items = written(name, [Message("user", (Text("Go."),))])
        if name == "chat":
            items.insert(0, {"role": "developer", "content": "Be brief."})
        options, prefixes, state, lost = {"max_tokens": 9000}, [], 0, False
        marked, spacing = chance.choice([(), (-1,), (-1, -3), (0, -1)]), chance.choice([None, 1])
        for _ in range(16):
            items += written(name, exchange(chance, name))
            place = chance.randrange(len(items))
            match chance.randrange(30):
                case 0:
                    items[place : place + 1] = written(name, exchange(chance, name))
                case 1:
                    items[place] = items[place] | {f"extra{place}": 1.0}
                case 2:
                    items.append({"role": "system", "content": said(chance)})
                case 3:
                    target = chance.choice(TARGETS)
                case 4:
                    state += 1
                case 5:
                    options["system" if name == "messages" else "instructions"] = said(chance)
                case 6:
                    options["thinking"] = {"type": "enabled", "budget_tokens": 2000}
                case 7:
                    del items[place + 1 :]
                case 8:
                    lost = not lost
            sent = items.copy()
            for place in marked if name != "responses" and len(sent) > 2 else ():
                sent[place] = with_mark(sent[place])
            body = {"model": "m", **options, dialect.relay.history: sent}
            data = json.dumps(body, indent=spacing).encode()

            inbound, clues, parsed = decode(dialect, data, prefixes)
            afresh, fresh_clues, _ = decode(dialect, data, None)
            prefixes = [it for it in prefixes if it is not parsed.found]
            prefixes += [parsed.longer] if parsed.longer.items else []
            assert inbound == afresh
            reply = Message("assistant", (Text("Next."),))
            assert (clues.turns, clues.reasoning, clues.for_turn(reply)) == (
                fresh_clues.turns,
                fresh_clues.reasoning,
                fresh_clues.for_turn(reply),
            )
            # The second is as a fallback or a shadow would be.
            for each in (target, TARGETS[(seed * 5) % len(TARGETS)]):
                known = recalled(afresh, each.kind.dialect.replace("gemini", "chat"), state)
                if lost:
                    known = KnownReasoning(known.kept, frozenset(), rejected=seed % 2 == 0)
                expected = for_client(dialect, afresh, known, each, Counter())
                assert for_client(dialect, inbound, known, each, counts) == expected, seed
            assert inbound.body == body  # Nothing that is shared has been changed.
    assert counts["relayed"] > 30 and counts["translated"] > 150, counts


def test_the_agents_request_is_the_same_with_and_without_its_prefix():
    reused = 0
    for seed in range(2 * len(TARGETS)):
        chance, target = random.Random(seed), TARGETS[seed % len(TARGETS)]
        messages, checkpoints = [Message("user", (Text("Go."),))], Checkpoints()
        dialect = target.kind.dialect.replace("gemini", "chat")
        for _ in range(20):
            messages += exchange(chance, dialect)
            if chance.random() < 0.05:
                messages[chance.randrange(len(messages))] = Message("user", (Text("Edited."),))
            history = History.of(messages, checkpoints, len(messages) - chance.randrange(3))
            system, effort = chance.choice(["", "Be brief."]), chance.choice([None, "high"])
            request = Request(history, system, effort=effort, from_agent=True)
            afresh, endpoint = replace(request, messages=tuple(messages)), Endpoint("", "", target)
            expected = result_of(afresh, partial(translated, afresh, endpoint))
            assert result_of(request, partial(translated, request, endpoint)) == expected, seed
        reused += bool(checkpoints.by_fold["translation"][0].state.chunks[1:])
    assert reused > len(TARGETS)


def conversation(rounds, first="Go."):
    items = [{"role": "user", "content": first}]
    for n in range(rounds):
        items += [
            {"role": "assistant", "content": f"Answer {n}."},
            {"role": "user", "content": f"Question {n}. " * 400},
        ]
    return items


def body_of(items, **more):
    return msgspec.json.encode({"model": "m", **more, "messages": items})


def prefix_of(items):
    return decode(CLIENT_DIALECTS["chat"], body_of(items), [])[2].longer


@pytest.mark.parametrize("marked", [(-1,), (-1, -2), (-1, -3, -5), (0, -1)])
def test_cache_markers_that_move_with_each_turn_do_not_spoil_the_prefix(marked):
    known = []
    for rounds in range(10, 14):
        items = conversation(rounds)
        for place in marked:
            items[place] = with_mark(items[place])
        data = body_of(items, system=f"x-anthropic-billing-header: {rounds}")
        parsed = decode(CLIENT_DIALECTS["messages"], data, known)[2]
        assert len(parsed.found.items) >= (len(items) - 7 if known else 0)
        known = [parsed.longer]


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


START = body_of(conversation(3))[:-2]
HALF = [{"role": "user", "content": "Hi", "x": [[]] * (MAX_CONTAINERS // 2)}]


@pytest.mark.parametrize(
    "data",
    [
        START + b",]}",
        START + b',{"role":"user","content":"\\ud83d"}]}',
        START + b',{"role":"user","content":"\xff"}]}',
        START + b',{"role":"king"},7]}',
        START + b',{"role":"user","content":[{"type":"audio"}]}]}',
        START + b'],"messages":[{"role":"user","content":"Other."}]}',
        START + b'],"messages":null}',
        b"[" + START + b"]}]",
        body_of([{"role": "user", "content": "Hi"}] * 5, metadata={"messages": conversation(3)}),
        *(
            body_of([*conversation(3), {"role": "user", "content": "", "x": nested(depth)}, *more])
            for depth in (97, 98)
            for more in ([], conversation(1))
        ),
    ],
    ids=lambda data: str(len(data)),
)
def test_an_unusual_body_is_read_or_refused_as_it_is_without_a_prefix(data):
    def read(known):
        try:
            return decode(CLIENT_DIALECTS["chat"], data, known)[0]
        except ModelError as error:
            return error.failure

    assert read([prefix_of(conversation(3))]) == read([]) == read(None)


def test_a_prefix_counts_towards_the_limit_on_objects():
    known = [prefix_of(HALF + conversation(1))]
    with pytest.raises(ModelError, match="objects and lists"):
        decode(CLIENT_DIALECTS["chat"], body_of(HALF + conversation(1) + HALF), known)


@pytest.mark.parametrize("where", ["system prompt", "refused request"])
def test_a_prefix_holds_nothing_large_that_its_size_leaves_out(where):
    start, large = conversation(2), "word " * 400_000
    if where == "system prompt":
        data = body_of(start, system=large)
    else:
        data = body_of([*start, {"role": "user", "content": large}, *start], tools="none")
    known = [prefix_of(start)]
    tracemalloc.start()
    try:
        with suppress(ModelError):
            known = [decode(CLIENT_DIALECTS["messages"], data, known)[2].longer]
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(known[0].data) < 20_000 and held < len(large) / 4


async def test_prefixes_are_bounded_in_size_and_expire():
    owner, cache = Owner("token", "chat"), PrefixCache(most_bytes=50_000, seconds=0.01)
    first, second, third = (prefix_of(conversation(5, first=it)) for it in "abc")
    for prefix in (first, second, third, prefix_of(conversation(20))):
        cache.keep(owner, prefix, instead_of=Prefix())
    assert cache.of(owner) == [second, third]
    await asyncio.sleep(0.03)
    assert (cache.of(owner), cache.size) == ([], 0)


async def test_a_history_that_is_not_kept_takes_the_room_of_prefixes_until_its_call_ends():
    owner, cache = Owner("token", "chat"), PrefixCache(most_bytes=50_000)
    first, second = (prefix_of(conversation(5, first=it)) for it in "ab")
    for prefix in (first, second):
        cache.keep(owner, prefix, instead_of=Prefix())
    cache.lend(20_000, until=(call := asyncio.Future()))
    assert cache.of(owner) == [second]
    call.set_result(None)
    await asyncio.sleep(0)
    cache.keep(owner, first, instead_of=Prefix())
    assert cache.of(owner) == [second, first]


@pytest.mark.slow
def test_a_prefix_serves_one_token_and_never_carries_private_text_out(bare_gateway, tmp_path):
    gateway, secret = bare_gateway, "The spare key to the north cellar is under the third pot."
    secret += " It opens the blue gate too, but only if you lift the latch first."
    lanes = gateway.lane("openrouter"), gateway.lane("anthropic")

    def send(lane, rounds, **headers):
        lane.script.append(Turn("Yes."))
        body = {"model": lane.name, "messages": conversation(rounds, first=secret)}
        return gateway.send("chat", body, headers)

    def mark(name, text):
        (tmp_path / name).write_text(text)
        marking.mark(gateway.database, [tmp_path / name], "user")
        PrivateFiles(gateway.database).refresh(())

    mark("other.txt", "Nothing in this file is said in the conversation, though it is long enough.")
    for rounds in (5, 6, 7):
        assert [send(lane, rounds).status for lane in lanes] == [200, 200]
    other = create_token(gateway.database, "other", first_party=False)
    for _ in range(2):  # A prefix is prepared when a history comes for the second time.
        assert send(lanes[0], 7, authorization=f"Bearer {other}").status == 200
    ours, theirs = gateway._server.services.prefixes._kept
    assert ours.data == theirs.data and ours.checkpoints is not theirs.checkpoints

    mark("diary.txt", secret)
    sent = [len(lane.requests) for lane in lanes]
    for lane in (*lanes, *lanes):
        assert "diary.txt, which is private" in send(lane, 8).text
    assert [len(lane.requests) for lane in lanes] == sent
