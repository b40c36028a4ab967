import runpy
from datetime import datetime
from pathlib import Path

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from byline.core import catalog
from byline.core.catalog import prices
from byline.core.config import Lane, Settings
from byline.core.conversation import Usage
from byline.llm.routing import known_models, resolve
from byline.llm.routing.facts import vendor_price

SETTINGS = Settings(lanes={"azure": Lane("azure", "https://example.openai.azure.com")})
PRICED = [name for name in known_models(SETTINGS) if resolve(name, SETTINGS).lane.host.prices]


def test_every_entry_has_its_facts_and_names_real_kinds():
    for model_id, entry in catalog.entries().items():
        assert entry.vendor and entry.context
        assert entry.reasoning or catalog.family(model_id).reasoning, model_id
        assert set(entry.upstream) <= set(catalog.kinds())
        assert bool(entry.weights) == (model_id in catalog.suggested()["local"])
    for kind, model_ids in catalog.suggested().items():
        assert kind in catalog.kinds()
        assert set(model_ids) <= set(catalog.entries())
    assert set(catalog.default_local_ids()) <= set(catalog.entries())


@pytest.mark.parametrize("name", PRICED)
@pytest.mark.parametrize("usage", [Usage(6, 0, 159_217, 900), Usage(300_000, 50_000, 0, 10)])
def test_costs_agree_with_genai_prices(name, usage):
    choice = resolve(name, SETTINGS)
    counts = genai_prices.Usage(
        input_tokens=usage.prompt,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )
    expected = genai_prices.calc_price(counts, choice.upstream, provider_id=choice.lane.host.prices)
    assert choice.price().cost(usage) == pytest.approx(float(expected.total_price))


def test_the_price_table_agrees_with_genai_prices_on_every_name_and_period():
    ours = {kind.prices for kind in catalog.kinds().values() if kind.prices}
    snapshot = get_snapshot()
    assert ours <= {it.id for it in snapshot.providers}
    days = ("2024-01-01T02:00Z", "2025-09-01T16:30Z", "2040-01-01T00:30Z", "2040-01-01T09:00Z")
    for provider in (it for it in snapshot.providers if it.id in ours):
        ids = [it.id for it in provider.models[:150]]
        others = ("GPT-4o-20240806", "claude-sonnet-4-5", "claude-3-haiku-20240307", "no-such")
        for name in (*ids, *others):
            found = provider.find_model(name, all_providers=snapshot.providers)
            is_dated = found and isinstance(found.prices, list)
            for moment in map(datetime.fromisoformat, days if is_dated else days[:1]):
                theirs = found and found.get_prices(moment)
                rates = [theirs and theirs.input_mtok, theirs and theirs.output_mtok]
                price = prices.price_at(provider.id, name, moment.timestamp())
                if None in rates:
                    assert price is None, name
                else:
                    assert [price.input, price.output] == [
                        float(getattr(it, "base", it)) for it in rates
                    ], (name, moment)


def test_prices_are_converted_once_and_again_if_the_cache_is_damaged(tmp_path, monkeypatch):
    load = prices.load_prices.__wrapped__
    monkeypatch.setenv("BYLINE_CACHE", str(tmp_path))
    converted = load()
    (kept,) = (tmp_path / "prices").iterdir()
    whole = kept.read_bytes()
    one_bit_wrong = whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]
    for damaged in (whole[:1000], one_bit_wrong, b"{}", b""):
        kept.write_bytes(damaged)
        assert load() == converted and kept.read_bytes() == whole
    monkeypatch.setenv("BYLINE_CACHE", str(kept))  # No folder can be made there.
    assert load() == converted
    monkeypatch.setenv("BYLINE_CACHE", str(tmp_path))
    monkeypatch.delattr("byline.core.catalog.price_conversion.models_by_provider")
    assert load() == converted


def test_an_unknown_model_has_no_price_rather_than_none_to_pay():
    assert resolve("anthropic/not-a-model", SETTINGS).price() is None


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("anthropic/claude-lyric-9", "claude-fable-5-2"),
        ("anthropic/claude-sonnet-9-1-20290101", "claude-sonnet-5-5"),
        ("openai/gpt-9-sol", "gpt-6.2-sol"),
        ("azure/gpt-9", "gpt-6.3-astra"),
        ("gemini/gemini-9-flash", "gemini-3.8-flash"),
        ("moonshot/kimi-k5", "kimi-k3"),
        ("deepseek/deepseek-v9", "deepseek-v4-pro"),
        ("mistral/mistral-huge-9", "mistral-medium-3-5"),
        ("openrouter/anthropic/claude-opus-9.1", "claude-opus-5-5"),
    ],
)
def test_a_version_newer_than_the_catalogue_has_a_context_and_a_price(name, like):
    choice = resolve(name, SETTINGS)
    assert choice.model.context >= 128_000
    assert choice.priced_instead() == like
    assert choice.price().output > 0


def test_every_familys_stand_in_has_a_price():
    likes = {family.like for family in catalog.families().values() if family.like}
    assert [like for like in likes if not vendor_price(like)] == []


def test_a_name_on_a_server_of_ones_own_implies_no_price_or_window():
    settings = Settings(lanes={"lab": Lane("chat", "http://127.0.0.1:8000")})
    choice = resolve("lab/gpt-9", settings)
    assert (choice.price(), choice.model.context, choice.model.vendor) == (None, None, None)


def test_facts_differ_by_kind_of_lane():
    assert resolve("openai/gpt-6.2-sol", SETTINGS).model.context > 900_000
    assert resolve("codex/gpt-6.2-sol", SETTINGS).model.context == 272_000
    assert resolve("fireworks/kimi-k3", SETTINGS).model.max_output == 131_072
    assert resolve("moonshot/kimi-k3", SETTINGS).model.max_output is None


def test_a_resellers_name_finds_its_model():
    model = resolve("openrouter/anthropic/claude-haiku-4.5:nitro", SETTINGS).model
    assert (model.context, model.reasoning) == (200_000, "budget")


@pytest.mark.parametrize(
    ("address", "quirk"),
    [
        ("https://api.mistral.ai/v1", "strict_history"),
        ("https://openrouter.ai/api/v1", "cache_markers"),
        ("https://api.fireworks.ai/inference/v1", "fallback_output"),
        ("http://localhost:11434/v1", "cuts_prompts"),
    ],
)
def test_a_plain_chat_lane_at_a_known_address_has_that_hosts_quirks(address, quirk):
    lane = Lane("chat", address)
    assert getattr(lane.host, quirk)
    assert (lane.url, lane.host.key_env) == (address, None)
    assert not getattr(Lane("chat", "https://example.com/v1").host, quirk)


def test_the_generator_keeps_old_models_and_drops_a_limit_that_is_only_the_window():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "catalog.py"))
    row = {"mode": "chat", "supports_function_calling": True, "supports_reasoning": True}
    row |= {"litellm_provider": "moonshot", "max_input_tokens": 1000, "max_output_tokens": 1000}
    table = {"moonshot/kimi-k9": row, "moonshot/kimi-tts": row}
    assert script["updated"]({"models": {"old": {}}}, table)["models"] == {
        "old": {},
        "kimi-k9": {"vendor": "moonshot", "context": 1000},
    }


@pytest.mark.parametrize("name", ["deepseek-r1", "gpt-4o", "mistral-small"])
def test_a_familiar_name_on_ones_own_server_brings_none_of_the_vendors_limits(name):
    model = resolve(f"lab/{name}", Settings(lanes={"lab": Lane("chat", "http://lab")})).model
    assert (model.context, model.max_output, model.reasoning, model.forced_tools) == (None,) * 4


@pytest.mark.parametrize(
    ("name", "reasoning"),
    [
        ("openrouter/anthropic/claude-opus-4.1", "budget"),
        ("openrouter/anthropic/claude-3.7-sonnet", "budget"),
        ("mistral/mistral-large-2411", "none"),
        ("mistral/open-mistral-nemo", "none"),
    ],
)
def test_an_older_version_is_not_taken_for_the_newest(name, reasoning):
    assert resolve(name, SETTINGS).model.reasoning == reasoning


def test_a_free_variant_is_not_charged_its_makers_price():
    choice = resolve("openrouter/moonshotai/kimi-k3.1-pro:free", SETTINGS)
    assert choice.is_guessed and choice.priced_instead() is None


@pytest.mark.parametrize(
    ("name", "is_own"),
    [("qwen3:8b", True), ("kimi-k3:cloud", False), ("gpt-oss:120b-cloud", False)],
)
def test_ollamas_cloud_models_are_never_first_party(name, is_own):
    settings = Settings(lanes={"ollama": Lane("ollama", first_party=True)})
    assert resolve(f"ollama/{name}", settings).lane.first_party is is_own
