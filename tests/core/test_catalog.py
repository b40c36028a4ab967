import genai_prices
import pytest

from byline.core import catalog
from byline.core.config import Lane, Settings
from byline.core.conversation import Usage
from byline.llm.routing import known_models, resolve

SETTINGS = Settings(lanes={"azure": Lane("azure", "https://example.openai.azure.com")})
PRICED = [name for name in known_models(SETTINGS) if resolve(name, SETTINGS).lane.host.prices]


def test_every_entry_has_its_facts_and_names_real_kinds():
    for entry in catalog.entries().values():
        assert entry.vendor and entry.context and entry.reasoning
        assert set(entry.upstream) <= set(entry.kinds) <= set(catalog.kinds())
        assert bool(entry.weights) == ("local" in entry.kinds)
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


def test_an_unknown_model_has_no_price_rather_than_none_to_pay():
    assert resolve("anthropic/not-a-model", SETTINGS).price() is None
