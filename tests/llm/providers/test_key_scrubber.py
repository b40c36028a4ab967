import json
import random

import pytest

from byline.core.conversation import ModelError
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.providers.key_scrubber import KeyScrubber

KEY = "sk-ant-api03-4f9a/1c77=sk-b02e6d"


def chat(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def block(kind, field):
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": kind}}
    return start, lambda piece: {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "delta", field: piece},
    }


def responses(kind):
    start = {"type": "response.output_item.added", "item": {"type": "function_call"}}
    return start, lambda piece: {"type": f"response.{kind}.delta", "delta": piece}


def gemini(**more):
    return {}, lambda piece: {"candidates": [{"content": {"parts": [{"text": piece, **more}]}}]}


# For each way of streaming a text: the first event, and the event for a piece.
FORMS = {
    "chat text": ({}, lambda it: chat(content=it)),
    "chat refusal": ({}, lambda it: chat(refusal=it)),
    "chat reasoning": ({}, lambda it: chat(reasoning_content=it)),
    "chat reasoning twice": ({}, lambda it: chat(reasoning=it, reasoning_details=[{"text": it}])),
    "chat chunks": ({}, lambda it: chat(content=[{"type": "text", "text": it}])),
    "chat thinking": ({}, lambda it: chat(content=[{"thinking": [{"text": it}]}])),
    "chat arguments": ({}, lambda it: chat(tool_calls=[{"function": {"arguments": it}}])),
    "messages text": block("text", field="text"),
    "messages thinking": block("thinking", field="thinking"),
    "messages arguments": block("tool_use", field="partial_json"),
    "responses text": responses("output_text"),
    "responses reasoning": responses("reasoning_summary_text"),
    "responses arguments": responses("function_call_arguments"),
    "gemini text": gemini(),
    "gemini thought": gemini(thought=True),
}


def framed(*events):
    # Some encoders escape these two.
    written = (json.dumps(it).replace("/", "\\/").replace("=", "\\u003d") for it in events)
    return "".join(f"data: {it}\n\n" for it in written).encode()


class Reading:
    def __init__(self, dialect="chat", key=KEY):
        self.reader, self.text, self.passed = ReplyReader(CODECS[dialect], ""), "", []
        self.reader.scrubber = KeyScrubber(key, CODECS[dialect].pieces)
        self.reader.tap = self._let_through

    def _let_through(self, events, _, deltas):
        self.passed += [event.data for event in events]
        self.text += "".join(getattr(delta, "text", "") for delta in deltas)

    def feed(self, data, is_last=False):
        list(self.reader.feed(data, is_last))
        return self.text


def read(form, pieces, key=KEY):
    first, event = FORMS[form]
    reading = Reading(form.split()[0], key)
    reading.feed(framed(first, *map(event, pieces)), is_last=True)
    return reading


@pytest.mark.parametrize("key", [KEY, "a/=aa/=aa/=a0123456789"])
@pytest.mark.parametrize("form", FORMS)
def test_a_key_is_replaced_however_the_events_divide_it(form, key):
    chance = random.Random(0)
    for _ in range(25):
        words = chance.choices([key, key[:1], key[:5], f"{key[:-1]}!", " words"], k=5)
        said = "".join(words) + "."
        cuts = sorted(chance.sample(range(len(said)), chance.randrange(len(said))))
        pieces = [said[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        reading = read(form, pieces, key)
        assert reading.text == said.replace(key, "[key]")
        assert reading.reader.scrubber.found == (key in said)


def test_a_stream_that_is_cut_at_any_byte_gives_no_secret_character():
    data = framed(*(chat(content=KEY[n : n + 4]) for n in range(0, len(KEY), 4)))
    for cut in range(len(data)):
        reading = Reading()
        reading.feed(data[: cut // 2])
        reading.feed(data[cut // 2 : cut], is_last=True)
        assert reading.text in ("[key]", "", "sk-a", "sk-ant-a", "sk-ant-api03")
        with pytest.raises(ModelError, match="cut off"):
            reading.reader.finish()


def test_snapshots_do_not_spell_the_key_bit_by_bit():
    whole = json.dumps({"key": KEY})
    reading = read("chat arguments", [whole[:end] for end in range(1, len(whole) + 1)])
    assert "[key]" in reading.text and "sk-ant-api03-4" not in reading.text


def test_events_without_the_key_pass_byte_for_byte():
    events = [chat(content=it) for it in ("Keys", " start sk-ant", "-api03-", "XX, as", " sk-")]
    reading = Reading()
    assert reading.feed(framed(*events), is_last=True) == "Keys start sk-ant-api03-XX, as sk-"
    assert b"".join(b"data: %b\n\n" % it for it in reading.passed) == framed(*events)


def test_ordinary_text_waits_for_one_event_at_most():
    reading = Reading()
    assert reading.feed(framed(chat(content="Two"))) == "Two"
    assert reading.feed(framed(chat(content=" cats"))) == "Two"
    assert reading.feed(framed(chat(content=" eats"))) == "Two cats"
    tool_call = chat(tool_calls=[{"function": {"arguments": "{"}}])
    assert reading.feed(framed(tool_call)) == "Two cats eats{"


def test_a_ping_between_pieces_lets_out_three_characters_at_most():
    reading = Reading()
    for character in KEY:
        reading.feed(framed(chat(content=character), {}))
    assert reading.text == "sk-[key]"


def test_log_probabilities_do_not_spell_the_key():
    reading = Reading()
    for piece in (KEY[:16], KEY[16:]):
        choice = {"delta": {"content": piece}, "logprobs": {"content": [{"token": piece}]}}
        reading.feed(framed({"choices": [choice]}))
    assert reading.text == "[key]"
    assert [json.loads(it)["choices"][0]["logprobs"] for it in reading.passed] == [None, None]


@pytest.mark.parametrize(
    ("said", "expected"),
    [(KEY, "[key]"), (f"Is {KEY[:20]}", "Is [key]"), ("grep sk-ant-api03-", "grep sk-ant-api03-")],
)
def test_a_reply_that_is_not_streamed(said, expected):
    reading = Reading()
    reading.feed(framed({"choices": [{"message": {"content": said}}]}).removeprefix(b"data: "))
    assert reading.reader.finish()[1].message.text == expected


def test_a_stand_in_key_does_not_mangle_replies():
    said = "<input no-key-is-needed-here>"
    assert read("chat text", [said], "no-key-is-needed-here").text == said
