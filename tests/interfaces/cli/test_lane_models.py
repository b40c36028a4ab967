"""What Byline learns from a lane itself: its models, and Ollama's window."""

import pytest

from tests.doubles import Turn, bash

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("kind", "model", "context"),
    [
        ("anthropic", "claude-lyric-9", 400_000),
        ("openrouter", "acme/brand-new", 300_000),
        ("openai", "gpt-9-sol", 922_000),
        ("gemini", "gemini-3.6-flash", 1_048_576),
        ("mistral", "mistral-medium-latest", 262_144),
    ],
)
def test_a_lane_lists_its_own_models(byline, lane, kind, model, context):
    double = lane(kind)
    rows = {row["model"]: row for row in byline.rows("models", kind)}
    assert set(rows) == {f"{kind}/{name}" for name in double.models}
    assert rows[f"{kind}/{model}"]["context"] == context


def test_a_list_that_cannot_be_had_says_why_without_the_key(byline, lane):
    byline.env[lane().variable] = "sk-wrong-0123456789"
    assert "Incorrect API key provided: [key]" in byline("models", "anthropic", status=1).stderr
    assert "anthropic" in byline("models", "antropic", status=2).stderr


def test_the_cost_limit_trips_for_a_model_newer_than_the_catalogue(byline, lane):
    byline.configure("[limits]\ncost = 0.0001")
    lane("openai").script += [bash("true"), Turn("Done.")]
    assert "limits.cost" in byline("run", "Go", "--model", "openai/gpt-9-sol", status=1).stderr


def test_ollamas_small_window_is_learnt_before_the_first_call(byline, lane):
    double = lane("ollama")
    double.window = 4096
    double.script.append(Turn("Hi."))
    said = byline("run", "Hello", "--model", double.name).stderr
    assert "only 4,096 tokens" in said and "OLLAMA_CONTEXT_LENGTH" in said


@pytest.mark.parametrize(("tells_window", "words"), [(True, 4000), (False, 9000)])
def test_a_prompt_that_ollama_cuts_is_on_the_receipt(byline, lane, tells_window, words):
    double = lane("ollama")
    double.window, double.tells_window = 4096, tells_window
    double.script.append(Turn("Hi."))
    assert "cut the prompt" in byline("run", "word " * words, "--model", double.name).stderr
    assert any("cut the prompt" in it for it in byline.rows("receipts")[-1]["changes"])


def test_an_ample_window_gives_no_warning(byline, lane):
    double = lane("ollama")
    double.script.append(Turn("Hi."))
    assert "Ollama" not in byline("run", "Hello", "--model", double.name).stderr
