"""Counting replies with real tokenizers, and pooling what is found."""

import json
import zipfile

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byline.core.errors import BylineError
from byline.llm.fingerprints import Examiner, Judgement, Marks, NameClaim
from byline.llm.fingerprints.counts import LONGEST, Measurement, measure
from byline.llm.fingerprints.pooling import Observation, pool
from byline.llm.fingerprints.rules import built_in
from byline.llm.fingerprints.samples import Sample
from byline.llm.fingerprints.tokenizer_fetch import fetch_tokenizers
from byline.llm.fingerprints.tokenizers import _loaded, catalog, load_tokenizers, one_at_a_time
from byline.llm.fingerprints.wire_samples import sample_of_bodies
from byline.llm.providers import CODECS, ReplyReader
from tests.recordings import events, exchanges

slow = pytest.mark.slow
NO_SIGNAL = Judgement("inconclusive")
TEXTS = (
    "The invoice of 2031-04-17 came to €12,480.55, which Ms Okonkwo-Reyes has queried.",
    "Run `git rebase --onto main topic~3`, and then:\n\n    make -j16 check\n",
    "今天的会议改到下午三点，请带上第二季度的报表。",  # noqa: RUF001
    "Mitochondria regenerate ATP by oxidative phosphorylation, about 1000000 times a second.",
    "| Port | Use |\n|---|---|\n| 5432 | PostgreSQL |\n| 6379 | Redis |",
    "Die Straßenbahnhaltestelle wird am 24.12. um 18:45 Uhr geschlossen.",
)


@pytest.fixture
def served(tokenizers):
    def replies(name, constant, texts=TEXTS, judgement=NO_SIGNAL):
        samples = (Sample(tokenizers[name].count(text) + constant, text) for text in texts)
        return [Observation(judgement, measure(sample, tokenizers)) for sample in samples]

    return replies


def pooled(replies, name="house-model"):
    return pool(replies, [NameClaim(name)], built_in())


@slow
def test_tokenizers_give_their_makers_counts(tokenizers):
    assert tokenizers.keys() == catalog().tokenizers.keys()
    # ctok's README gives these for 3.12 and later, so they show that it runs on 3.11 too.
    assert [tokenizers[name].count("hello, world") for name in ("claude-3", "claude-5")] == [3, 4]
    assert [tokenizers[name].count("お誕生日おめでとう") for name in ("cl100k", "o200k")] == [9, 8]
    for tokenizer in tokenizers.values():
        assert tokenizer.count("") == 0
        assert tokenizer.count("half \ud83d of a pair, \0 and <|endoftext|>") > 5


@slow
@pytest.mark.parametrize(
    ("name", "constant", "family"),
    [
        ("claude-3", 3, "anthropic"),
        ("claude-5", 2, "anthropic"),
        ("o200k", 4, "openai"),
        ("gemma-3", 0, "google"),
        ("deepseek-3", 1, "deepseek"),
        ("tekken", 1, "mistral"),
    ],
)
def test_counts_name_the_maker_behind_an_opaque_name(served, name, constant, family):
    found = pooled(served(name, constant))
    assert (found.verdict, found.family, found.basis) == ("unmasked", family, "counts")
    said = f"Consistent with {family}, by the token counts of 6 replies alone."
    assert found.sentence.startswith(said)
    assert ("gateway" in found.sentence) == (family == "openai")


@slow
@pytest.mark.parametrize("tokenizer", ["o200k", "cl100k"])
def test_a_gateway_that_recounts_gets_no_name_and_no_warning(served, tokenizer):
    for name in ("claude-sonnet-4-5", "deepseek-chat", "house-model"):
        found = pooled(served(tokenizer, 0), name)
        assert (found.verdict, found.family) == ("inconclusive", None)
        assert tokenizer in found.sentence and "gateway that counts tokens" in found.sentence


@slow
def test_gpts_own_template_still_warns_and_its_own_name_is_borne_out(served):
    found = pooled(served("o200k", 4), "claude-sonnet-4-5")
    assert (found.verdict, found.family) == ("suspect", "openai")
    assert "gateway that counts tokens itself" in found.sentence
    assert pooled(served("o200k", 0), "gpt-4o").verdict == "consistent"


@slow
def test_a_field_that_few_send_names_openai_with_its_counts_and_accuses_nobody(served):
    def found(name, tokenizer="o200k", constant=0, **fields):
        marks = Marks()
        marks.take_body({"system_fingerprint": "fp_0123456789"} | fields)
        judged, _ = Examiner(built_in()).examine(marks, (NameClaim(name),))
        verdict = pooled(served(tokenizer, constant, judgement=judged), name)
        return verdict.verdict, verdict.family

    assert found("house-model") == ("unmasked", "openai")
    assert found("house-model", x_groq={}) == ("inconclusive", None)
    assert found("house-model", usage={"num_sources_used": 0}) == ("inconclusive", None)
    assert found("claude-sonnet-4-5") == ("inconclusive", None)
    assert found("gpt-4o", "deepseek-3", 1) == ("suspect", "deepseek")


@slow
def test_a_known_tokenizer_under_a_new_template_may_be_another_makers(served):
    for name in ("house-model", "kimi-k2"):
        found = pooled(served("gemma-3", 1), name)
        assert (found.verdict, found.family) == ("inconclusive", None)


@slow
def test_tokenizers_that_are_loaded_one_at_a_time_are_freed(tokenizers, cache, tmp_path):
    (tmp_path / "tokenizers").mkdir()
    package = catalog().packages["openai"]
    package.folder(tmp_path).symlink_to(package.folder(cache))
    two, before = load_tokenizers(tmp_path), len(_loaded)
    held = [it.count("a") and len(_loaded) - before for it in one_at_a_time(two)]
    assert (held, len(_loaded)) == ([1, 1], before)


@slow
@pytest.mark.parametrize(("output", "prompt"), [(6, 5), (10, 12)])  # As Gemini and GPT-5 bill.
def test_a_bill_names_nobody_where_tokenizers_agree(tokenizers, output, prompt):
    asked = {"prompt_tokens": prompt, "prompt": ("Where is the cat?",)}
    sample = Sample(output, "The cat is on the mat", **asked)
    found = pooled([Observation(NO_SIGNAL, measure(sample, tokenizers))])
    assert (found.verdict, found.family) == ("inconclusive", None)


@slow
def test_counts_that_go_against_the_name_warn_and_are_no_mismatch(served):
    assert pooled(served("claude-3", 3), "claude-sonnet-4-5").verdict == "consistent"
    found = pooled(served("deepseek-3", 1), "claude-sonnet-4-5")
    assert (found.verdict, found.family) == ("suspect", "deepseek")
    assert "not with anthropic" in found.sentence


@slow
def test_one_count_never_warns_however_often_its_text_is_repeated(served):
    found = pooled(served("claude-5", 2, [" ".join(TEXTS)] * 30), "gpt-5")
    assert (found.verdict, found.family) == ("inconclusive", None)
    assert found.sentence.endswith("They lean to anthropic.")


@slow
def test_tool_calls_warn_only_where_claudes_rule_is_in_question(tokenizers):
    replies = []
    for text in TEXTS:
        call = ("save_note", json.dumps({"text": text}, ensure_ascii=False))
        billed = sum(map(tokenizers["tekken"].count, call)) + 3
        replies.append(Observation(NO_SIGNAL, measure(Sample(billed, calls=(call,)), tokenizers)))
    assert pooled(replies).family == "mistral"
    assert pooled(replies, "claude-opus-4-1").verdict == "suspect"
    assert pooled(replies, "gemini-2.5-pro").verdict == "inconclusive"


@slow
def test_a_makers_tokenizer_with_a_new_constant_is_not_accused(served):
    assert pooled(served("claude-3", 9), "claude-opus-9").verdict in ("consistent", "inconclusive")


@slow
def test_a_maker_whose_tokenizer_is_not_known_gets_no_name(tokenizers):
    known = {name: it for name, it in tokenizers.items() if name != "tekken"}
    samples = [Sample(tokenizers["tekken"].count(text) + 1, text) for text in TEXTS]
    replies = [Observation(NO_SIGNAL, measure(sample, known)) for sample in samples]
    for name in ("house-model", "kimi-k2", "mistral-large"):
        assert (pooled(replies, name).verdict, pooled(replies, name).family) == (
            "inconclusive",
            None,
        )


@slow
def test_signals_outweigh_their_own_replys_counts_and_vouch_for_no_other(served):
    signed = served("o200k", 0, judgement=Judgement("consistent", "anthropic"))
    assert pooled(signed, "claude-opus-4-1").verdict == "consistent"
    assert pooled(signed + served("deepseek-3", 1), "claude-opus-4-1").verdict == "suspect"


def test_one_mismatch_is_not_outvoted():
    replies = [Observation(Judgement("consistent", "anthropic"))] * 9
    found = pooled([*replies, Observation(Judgement("mismatch", "openai"))], "claude-opus-4-1")
    assert (found.verdict, found.family, found.replies) == ("mismatch", "openai", 10)
    assert pooled([]).verdict == "inconclusive"


@slow
def test_a_measurement_can_be_stored_and_holds_no_text(tokenizers):
    sample = Sample(900, "zebra", (("quagga", '{"okapi": 1}'),), prompt_tokens=9, prompt=("ibex",))
    written = msgspec.json.encode(found := measure(sample, tokenizers))
    assert msgspec.json.decode(written, type=Measurement) == found
    assert [count.kind for count in found.counts] == ["text_and_call", "prompt"]
    assert not any(word in written for word in (b"zebra", b"quagga", b"okapi", b"ibex"))


@slow
def test_a_huge_text_is_not_counted_but_its_bill_is_checked(tokenizers):
    found = measure(Sample(10 * LONGEST, "a" * (LONGEST + 1)), tokenizers)
    assert not found.counts and found.overbilling.most < 2 * LONGEST


@slow
def test_tokenizers_show_a_smaller_overcharge_than_bytes_do(tokenizers):
    text = "The shop is open from nine in the morning until six in the evening. " * 40
    sample = Sample(3 * tokenizers["o200k"].count(text), text)
    assert measure(sample, {}) is None
    assert measure(sample, tokenizers).overbilling


@pytest.mark.parametrize(
    ("excuse", "is_overbilled"),
    [
        ({}, True),
        ({"reasoning_tokens": 100}, True),
        ({"reasoning_tokens": 490}, False),
        ({"reasoning": "Let me think. " * 40}, False),
        ({"reasoning": "[REDACTED]"}, False),
        ({"reasoning": "A summary.", "reasoning_tokens": 100}, True),
        ({"reasoning": "Let me think. " * 150, "reasoning_tokens": 100}, False),
        ({"sealed": True}, False),
        ({"whole": False}, False),
    ],
)
def test_overbilling_needs_no_tokenizers(excuse, is_overbilled):
    found = pooled([Observation(NO_SIGNAL, measure(Sample(500, "Paris.", **excuse), {}))])
    assert (found.overbilled, found.verdict) == (is_overbilled, "inconclusive")
    assert ("billed" in found.sentence) == is_overbilled


def test_reasoning_beside_a_responses_output_is_no_overbilling():
    said = [{"type": "message", "content": [{"type": "output_text", "text": "Paris."}]}]
    body = {"status": "completed", "output": said, "usage": {"output_tokens": 500}}
    assert measure(sample_of_bodies([body | {"reasoning": {"effort": "low"}}]), {}).overbilling
    assert not measure(sample_of_bodies([body | {"reasoning": "Let me think."}]), {})


@pytest.mark.parametrize("dialect", CODECS)
def test_a_recorded_stream_gives_the_same_sample_as_the_body_that_the_proxy_builds(dialect):
    streams = [e for e in exchanges(dialect) if e["stream"] and e["status"] == 200]
    compared = 0
    for exchange in streams:
        if not (streamed := sample_of_bodies(events(exchange))).whole:
            continue
        reader = ReplyReader(CODECS[dialect], "issuer")
        list(reader.feed(exchange["body"].encode()))
        reader.finish()
        built = sample_of_bodies([reader.body])
        assert spelt_alike(built) == spelt_alike(streamed), exchange["id"]
        compared += 1
    assert compared >= 4


def spelt_alike(sample):
    calls = [(name, json.loads(arguments)) for name, arguments in sample.calls]
    return msgspec.structs.replace(sample, calls=calls)


KEYS = st.sampled_from((
    "type", "choices", "message", "delta", "content", "text", "usage", "output", "response",
    "tool_calls", "function", "name", "arguments", "toolUse", "reasoningContent", "messages",
    "finish_reason", "completion_tokens", "candidates", "parts", "functionCall", "input", "role",
))  # fmt: skip
LEAVES = st.none() | st.integers() | st.sampled_from(("stop", "message", "tool_use", "\ud800", ""))
VALUES = st.recursive(LEAVES, lambda it: st.lists(it, max_size=2) | st.dictionaries(KEYS, it))


@settings(max_examples=25, deadline=None)
@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_json_gives_a_sample(body):
    sample = sample_of_bodies([body], body)
    assert sample.output_tokens >= 0 and isinstance(sample.text, str)
    assert not (measure(sample, {}) or Measurement()).counts


@slow
def test_a_package_that_is_not_the_pinned_one_is_refused(tokenizers, cache, tmp_path, monkeypatch):
    (tmp_path / "tokenizers").mkdir()
    for name, package in catalog().packages.items():
        if name != "ctok":
            package.folder(tmp_path).symlink_to(package.folder(cache))
    version = catalog().packages["ctok"].requirement.partition("==")[2]
    with zipfile.ZipFile(tmp_path / f"ctok-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("ctok/__init__.py", "")
        info = f"ctok-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: ctok\nVersion: {version}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(BylineError, match="its hash is not the one that is pinned"):
        fetch_tokenizers(tmp_path, print)
    assert tokenizers.keys() - load_tokenizers(tmp_path).keys() == {"claude-3", "claude-5"}


def test_a_damaged_vocabulary_says_how_to_mend_it(tmp_path):
    source = catalog().tokenizers["deepseek-3"]
    path = catalog().packages[source.package].folder(tmp_path) / source.path
    path.parent.mkdir(parents=True)
    path.write_text("{")
    with pytest.raises(BylineError, match="byline tokenizers --fetch"):
        load_tokenizers(tmp_path)["deepseek-3"].count("a")
