"""Thinking and tool calls left in the text, and calls that a stream repeats or cuts up."""

import json
import random
from contextlib import suppress
from itertools import accumulate

import pytest

from byline.core.conversation import ArgumentsDelta, ModelError, ReasoningDelta, TextDelta
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.providers.inline_thinking import put_back
from tests.llm.providers.streams import (
    WEATHER,
    Call,
    Read,
    body,
    chat_calls,
    compact,
    cut_up,
    fragment,
    framed,
    joined,
)
from tests.recordings import exchanges

every_dialect = pytest.mark.parametrize("dialect", CODECS)
in_pieces = pytest.mark.parametrize("dialect", ["chat", "messages", "responses"])
OSLO, ROME = '{"city":"Oslo"}', '{"city":"Rome"}'
TAGGED = f'<tool_call>\n{{"name": "weather", "arguments": {OSLO}}}\n</tool_call>'
AS_XML = (
    "<tool_call>\n<function=weather>\n<parameter=city>\n7\n</parameter>\n"
    "<parameter=days>\n7\n</parameter>\n</function>\n</tool_call>"
)


def readings(dialect, text, **options):
    """Unstreamed, whole, a character at a time, and cut up at random."""
    chance = random.Random(0)
    yield Read(dialect, body(dialect, [text], stream=False), **options)
    for pieces in ([text], list(text), *(cut_up(text, chance) for _ in range(8))):
        yield Read(dialect, body(dialect, pieces), **options)


@every_dialect
@pytest.mark.parametrize(
    ("text", "thinking", "answer"),
    [
        ("<think>2 < 3 </b></think>Four.", "2 < 3 </b>", "Four."),
        (" \n<think>\nHm.\n</think>\n\nFour. <think>", "Hm.", "Four. <think>"),
        ("<thinking>Not </think> yet</thinking>Four.", "Not </think> yet", "Four."),
        ("<think>\n\n</think>\n\nFour.", "", "Four."),
        ("<think>Never closed </thi", "Never closed </thi", ""),
        (f"<think>{TAGGED}</think>Four.", TAGGED, "Four."),
    ],
)
def test_thinking_at_the_start_is_reasoning_and_goes_back_as_it_came(
    dialect, text, thinking, answer
):
    for read in readings(dialect, text):
        assert (read.thinking, read.text, read.calls) == (thinking, answer, [])
        assert "".join(part.text for part in put_back(read.reply.message.parts)) == text


def test_thinking_and_its_answer_are_not_held_until_the_end():
    early = Read("chat", body("chat", ["<th", "ink>Hm.", "</think>", "Four."])).early
    assert early == [ReasoningDelta("Hm."), TextDelta("Four.")]


@pytest.mark.slow
def test_recorded_replies_need_no_repair_but_for_their_inline_thinking():
    repaired = []
    for dialect in CODECS:
        for exchange in exchanges(dialect):
            reader = ReplyReader(CODECS[dialect], "", (WEATHER,))
            with suppress(ModelError):
                list(reader.feed(exchange["body"].encode()))
                message = reader.finish()[1].message
                if reader.repair.changes:
                    assert message.reasoning and "think>" not in message.text
                    repaired += reader.repair.changes
    assert repaired == ["read the thinking at the start of the answer as reasoning"] * 10


@every_dialect
@pytest.mark.parametrize(
    "text",
    [
        "Write <think>this</think> first.",
        "```\n<think>code</think>\n```",
        "<thinker> is a tag",
        "  <thi",
        "a <tool_ca",
        f"Like so:\n```xml\n{TAGGED}\n```\nSee?",
        f"````\n```\n{TAGGED}\n```\n````",
        f"1. ~~~\n   {TAGGED}",
        'Write `<tool_call>{"name": "weather"}</tool_call>` for it.',
        '> <tool_call>{"name": "weather"}</tool_call>',
        "The <tool_call> tag opens a call.",
    ],
)
def test_a_tag_that_is_only_mentioned_stays_text(dialect, text):
    for read in readings(dialect, text):
        assert (read.text, read.calls, read.changes) == (text, [], [])


@every_dialect
@pytest.mark.parametrize(
    ("text", "answer", "arguments"),
    [
        (TAGGED, "", [OSLO]),
        (f"<think>Hm.</think>\n{TAGGED}\n{TAGGED.replace('Oslo', 'Rome')}", "", [OSLO, ROME]),
        (f"```\ncode\n```\nLooking. {TAGGED}\n", "```\ncode\n```\nLooking. ", [OSLO]),
        (TAGGED.removesuffix("</tool_call>"), "", [OSLO]),
        (TAGGED.replace("Oslo", "</tool_call>"), "", ['{"city":"</tool_call>"}']),
        (TAGGED.replace(OSLO, json.dumps(OSLO)), "", [OSLO]),
        (AS_XML, "", ['{"city":"7","days":7}']),
    ],
)
def test_a_call_in_the_text_is_a_call(dialect, text, answer, arguments):
    for read in readings(dialect, text):
        assert (read.text, read.calls) == (answer, [("weather", it) for it in arguments])
        assert read.reply.stop == "tool_calls" and "wrote as text" in read.changes[-1]


@pytest.mark.parametrize(
    "text",
    [
        TAGGED.replace('"Oslo"', "Oslo"),
        TAGGED[:40],
        '<tool_call>{"arguments": {}}</tool_call>',
        "<tool_call>weather(Oslo)</tool_call>",
        AS_XML.replace("</parameter>", "", 1),
    ],
)
def test_a_malformed_call_in_the_text_is_a_call_that_fails(text):
    for read in readings("chat", text):
        ((name, arguments),) = read.calls
        assert (read.text, name) == ("", "malformed_tool_call")
        assert json.loads(arguments)["text"] in text


@every_dialect
def test_text_is_no_call_without_tools_or_beside_a_real_call_or_in_a_refusal(dialect):
    for read in readings(dialect, TAGGED, tools=()):
        assert (read.text, read.calls) == (TAGGED, [])
    assert Read(dialect, body(dialect, [TAGGED], Call([ROME]))).calls == [("weather", ROME)]
    assert Read(dialect, body(dialect, [TAGGED], ending="refusal")).calls == []


@in_pieces
@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        (['{"city":', '{"city":"Osl', OSLO], [OSLO]),
        (['{"city":', '{"city":', OSLO, OSLO], [OSLO]),
        ([OSLO, OSLO], [OSLO]),
        (['{"city":', '"Oslo"}', '{"city": "Oslo"}'], [OSLO]),
        (['{"a":', '{"a":1}}', '{"a":{"a":1}}'], ['{"a":{"a":1}}']),
        (["{}", '{"city"', ':"Oslo"}'], [OSLO]),
        (["{", "}", OSLO], [OSLO]),
        ([OSLO, "{}"], [OSLO]),
        (["{}", "{}"], ["{}"]),
        ([json.dumps(OSLO)[:5], json.dumps(OSLO)[5:]], [OSLO]),
        (['{"city":"Oslo', '"}{"city', '":"Rome"}'], [OSLO, ROME]),
        (['{"city":', OSLO, '{"city":', ROME], [OSLO, ROME]),
    ],
)
def test_arguments_that_are_repeated_or_run_together(dialect, pieces, arguments):
    read = Read(dialect, body(dialect, Call(pieces), Call(['{"last":1}'], "other")))
    assert read.calls == [*(("weather", it) for it in arguments), ("other", '{"last":1}')]
    assert read.changes


@every_dialect
@pytest.mark.parametrize("written", [OSLO + OSLO, "{}" + OSLO, json.dumps(OSLO)])
def test_arguments_are_repaired_in_a_reply_that_is_not_streamed(dialect, written):
    assert Read(dialect, body(dialect, Call([written]), stream=False)).calls == [("weather", OSLO)]


@pytest.mark.parametrize(
    "pieces", [['{"command":"rm -r a"}', '{"command":"rm -r a/b"}'], [OSLO, '{"city":"Ro']]
)
def test_arguments_in_doubt_stay_broken(pieces):
    assert Read("chat", body("chat", Call(pieces))).calls == [("weather", "".join(pieces))]


def test_snapshots_in_the_deltas_are_repaired_though_the_finished_item_is_sound():
    whole = '{"city": "Oslo"}'
    written = body("responses", Call([whole[:9], whole]))
    read = Read("responses", written.replace(json.dumps(whole[:9] + whole), json.dumps(OSLO)))
    assert read.calls == [("weather", whole)] and read.changes


F, HEAD, TAIL = fragment, '{"city":', '"Oslo"}'
ONE, TWO = [("weather", OSLO)], [("weather", OSLO), ("weather", ROME)]
FRAGMENTS = {
    "name and id repeated": ([F(0, "a", "weather", HEAD), F(0, "a", "weather", TAIL)], ONE),
    "name in pieces": ([F(0, "a", "wea"), F(0, None, "ther"), F(0, arguments=OSLO)], ONE),
    "name growing": ([F(0, "a", "wea"), F(0, "a", "weather", OSLO)], ONE),
    "name last": ([F(0, "a", None, OSLO), F(0, None, "weather")], ONE),
    "id changing": ([F(0, "a", "weather"), F(0, "b", None, HEAD), F(0, "c", None, TAIL)], ONE),
    "id changing, name repeated": (
        [F(0, "a", "weather", HEAD), F(0, "b", "weather", TAIL), F(0, "c", "weather", "")],
        ONE,
    ),
    "index only at first": ([F(3, "a", "weather", HEAD), F(arguments=TAIL)], ONE),
    "index changing": ([F(0, "a", "weather", HEAD), F(1, arguments=TAIL)], ONE),
    "arguments as an object": ([F(0, "a", "weather", {"city": "Oslo"})], ONE),
    "all index 0": ([F(0, "a", "weather", OSLO), F(0, "b", "weather", ROME)], TWO),
    "no index or id": ([F(name="weather", arguments=it) for it in (OSLO, ROME)], TWO),
    "two in one chunk": ([[F(name="weather", arguments=OSLO)] * 2], ONE * 2),
    "the same call meant twice": (
        [F(0, "a", "weather", OSLO), F(0, "b", "weather", OSLO)],
        ONE * 2,
    ),
    "one id for all": ([F(0, "a", "weather", OSLO), F(1, "a", "weather", ROME)], TWO),
    "two names in one slot": (
        [F(0, None, "weather", OSLO), F(0, None, "time", "{}")],
        [*ONE, ("time", "{}")],
    ),
    "taking turns by id": (
        [F(0, "a", "weather"), F(0, "b", "weather"), F(0, "a", None, OSLO), F(0, "b", None, ROME)],
        TWO,
    ),
    "second head under index 0": (
        [F(0, "a", "weather", OSLO), F(0, "b", "weather"), F(1, arguments=ROME)],
        TWO,
    ),
    "last chunk repeats all": (
        [*(both := [F(0, "a", "weather", OSLO), F(1, "b", "weather", ROME)]), both],
        TWO,
    ),
}


@pytest.mark.parametrize("case", FRAGMENTS)
def test_each_fragment_finds_its_call(case):
    fragments, calls = FRAGMENTS[case]
    assert Read("chat", framed(chat_calls(*fragments))).calls == calls


def repetitive(chance, depth=3):
    """Objects that repeat their own start, in nested objects and in strings."""
    if depth and chance.random() < 0.7:
        inner = repetitive(chance, depth - 1)
        return chance.choice([{"a": inner}, [inner, inner], json.dumps({"a": inner}) * 2])
    return chance.choice([1, 100, {}, "}{", "aaaa", '{"a": '])


@pytest.mark.slow
@in_pieces
def test_ordinary_streams_are_never_changed_and_repeated_ones_are_restored(dialect):
    chance = random.Random(16)
    for _ in range(300):
        calls = [json.dumps({"a": repetitive(chance)}) for _ in range(chance.randint(1, 3))]
        expected = compact(("weather", it) for it in calls)
        by_object = [["{" + piece for piece in it.split("{")[1:]] for it in calls]
        streams = chance.choice([by_object, [cut_up(it, chance) for it in calls]])
        read = Read(dialect, body(dialect, *map(Call, streams)))
        assert (compact(read.calls), read.changes) == (expected, [])
        for repeat in (lambda it: [*it, "".join(it)], lambda it: ["{}", *it], accumulate):
            bent = [Call(list(repeat(it))) for it in streams]
            assert compact(Read(dialect, body(dialect, *bent)).calls) == expected


@in_pieces
def test_ordinary_arguments_are_not_held_until_the_end(dialect):
    pieces = ['{"code": "', "if (a) {}", " {} else ", '{ b }"', "}"]
    early = Read(dialect, body(dialect, Call(pieces))).early
    assert joined(early, ArgumentsDelta, 0) == "".join(pieces)
