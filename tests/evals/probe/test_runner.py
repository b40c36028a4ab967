"""A probe's calls and conclusions, against lanes that are honest, odd or dishonest."""

from itertools import cycle
from random import Random

import pytest

from byline.core.config import Settings
from byline.core.conversation import Failed, Failure, Finished, Message, Receipt, Reply, Usage
from byline.evals.probe import plan, runner
from byline.llm.fingerprints.rules import built_in
from byline.llm.routing import resolve
from tests.evals.probe.lanes import counter

CLAUDE, OPAQUE = "anthropic/claude-opus-4-8", "openrouter/acme/stealth"
claude, gpt, qwen = counter("claude-5"), counter("o200k"), counter("qwen-2", 20)


class FakeLane:
    """`count(text)` gives prompt tokens, a whole `Usage`, or None."""

    def __init__(self, count, refuses=lambda _: None):
        self.count, self.refuses, self.requests = count, refuses, []

    async def call(self, call, _):
        self.requests.append(request := call.request)
        names = {"requested": call.model, "lane": "", "model": call.model, "reason": ""}
        facts = {"id": str(len(self.requests)), "time": "", **names}
        if reason := self.refuses(request):
            return Failed(Failure("bad_request", reason), Receipt(**facts, status="error"))
        usage = self.count(request.messages[0].text)
        usage = Usage(usage, output=1) if isinstance(usage, int) else usage
        reply = Reply(Message("assistant", ()), "length", usage, None)
        return Finished(reply, Receipt(**facts, status="ok", usage=usage or Usage()))


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    random = Random(3)
    monkeypatch.setattr(runner, "Random", lambda: random)


async def probe(lane, model=OPAQUE, earlier=None):
    async def find_earlier(_):
        return earlier

    lane = lane if isinstance(lane, FakeLane) else FakeLane(lane)
    result = await runner.ProbeRun(model, Settings(), built_in(), lane, find_earlier, print).run()
    assert (
        len(result.receipts) == len(lane.requests) <= plan.cost_of(resolve(model, Settings())).calls
    )
    return result


def unknown(letters):
    """A tokenizer that the table lacks: it is Qwen's, but spends more on some letters."""
    return lambda text: qwen(text) + sum(map(text.count, letters))


def in_turn(*counts):
    turns = cycle(counts)
    return lambda text: next(turns)(text)


async def test_an_honest_lane_takes_six_calls_whose_texts_are_not_used_again():
    lane = FakeLane(claude)
    first = await probe(lane, CLAUDE)
    assert (first.tokenizers, first.template_tokens, first.finding) == (("claude-5",), 7, False)
    assert "6 calls are consistent with" in first.sentence
    second = await probe(claude, CLAUDE, first)
    assert (second.changed, second.compared_with) == (False, first.id)
    assert not {it.text for it in first.samples} & {it.text for it in second.samples}


async def test_another_makers_tokenizer_is_a_finding_only_if_the_name_claims_a_maker():
    cheated = await probe(qwen, CLAUDE)
    assert cheated.disagrees and cheated.finding and "a gateway counts" in cheated.sentence
    assert not (await probe(qwen)).finding
    assert not (await probe(qwen, "openrouter/deepseek/deepseek-r1-distill-qwen-32b")).finding


async def test_a_new_tokenizer_is_a_change_and_a_longer_template_is_only_told():
    first = await probe(gpt)
    swapped = await probe(qwen, earlier=first)
    assert swapped.changed and swapped.finding and "which found o200k" in swapped.sentence
    padded = await probe(counter("o200k", 90), earlier=first)
    assert not padded.finding and "adds 90 tokens" in padded.sentence


async def test_an_unknown_tokenizer_is_not_accused_and_is_compared_with_itself():
    first = await probe(unknown("0123E"), CLAUDE)
    assert (first.outcome, first.finding) == ("unknown", False)
    assert "do not fit claude-3 or claude-5" in first.sentence
    same = await probe(lane := FakeLane(unknown("0123E")), CLAUDE, first)
    assert (same.outcome, same.changed, same.compared_with) == ("unknown", False, first.id)
    assert not {it.text for it in first.samples} & {it.messages[0].text for it in lane.requests}
    other = await probe(unknown("AEIOकर"), CLAUDE, same)
    assert (other.outcome, other.changed, other.finding) == ("unknown", True, True)


@pytest.mark.parametrize("turns", [(claude, qwen), (claude, claude, qwen), (gpt, unknown("0123E"))])
async def test_a_lane_that_takes_turns_between_two_models_is_mixed(turns):
    found = await probe(in_turn(*turns))
    assert (found.outcome, found.finding) == ("mixed", True)
    if turns == (claude, qwen):
        assert found.tokenizers == ("claude-5", "qwen-2")


async def test_one_model_behind_two_templates_is_not_accused():
    found = await probe(in_turn(claude, counter("claude-5", 35)), CLAUDE)
    assert (found.tokenizers, found.template_tokens, found.finding) == (("claude-5",), None, False)


@pytest.mark.parametrize(
    "count",
    [lambda _: 100, lambda text: len(text) // 4, lambda text: len(text.encode()) // 3 + 9],
)
async def test_made_up_counts_name_no_tokenizer(count):
    found = await probe(count)
    assert (found.outcome, found.tokenizers, found.finding) == ("invented", (), True)


@pytest.mark.parametrize("usage", [None, Usage()])
async def test_a_lane_with_no_usage_is_asked_once_more_without_a_stream(usage):
    found = await probe(lane := FakeLane(lambda _: usage))
    assert (found.outcome, found.finding) == ("no_usage", False)
    assert [it.stream for it in lane.requests] == [True, False]
    assert (await probe(lambda _: usage, earlier=await probe(gpt))).changed
    lane = FakeLane(lambda text: usage if lane.requests[-1].stream else gpt(text))
    assert (await probe(lane)).tokenizers == ("o200k",)


async def test_counts_that_come_and_go_tell_nothing():
    found = await probe(in_turn(gpt, lambda _: None), earlier=await probe(gpt))
    assert (found.outcome, found.finding) == ("inconclusive", False)


@pytest.mark.parametrize("error", [1, -1])
async def test_cached_tokens_that_a_gateway_counts_twice_or_not_at_all(error):
    amounts = cycle((0, 4, 8))

    def count(text):
        cached = next(amounts)
        return Usage(gpt(text) - cached + error * cached, cached)

    assert (await probe(count)).template_tokens == 7


async def test_a_lane_that_needs_room_to_think_gets_it_within_the_stated_cost():
    def refuses(request):
        return request.max_output <= 1024 and "max_tokens must be greater than budget_tokens"

    assert (await probe(FakeLane(claude, refuses), CLAUDE)).outcome == "named"
    wordy = await probe(FakeLane(lambda text: Usage(claude(text), output=1100), refuses), CLAUDE)
    assert wordy.outcome == "failed"
    assert wordy.usage.output <= plan.cost_of(resolve(CLAUDE, Settings())).output_tokens
    stubborn = await probe(FakeLane(claude, lambda _: "max_tokens is wrong"), CLAUDE)
    assert (stubborn.outcome, len(stubborn.receipts)) == ("failed", 2)
