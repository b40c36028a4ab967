import pytest

from byline.core.config import Lane, ModelSettings, Settings
from byline.core.config.settings import Route
from byline.core.errors import UsageError
from byline.llm.routing import resolve
from byline.llm.routing.switches import covering, target_for

SETTINGS = Settings(
    lanes={"work": Lane("azure", "https://example.com"), "lab": Lane("chat", "http://lab")},
    models={"work/special": ModelSettings(upstream="deployment", like="gpt-5.5")},
    aliases={"best": "work/special"},
    routes={"smart": Route(("best",))},
)
MODELS = (
    "work/special", "work/deployment", "openai/gpt-5.5", "openai/GPT-5.5-2026-04-23", "lab/gpt-5.5",
    "openrouter/anthropic/claude-opus-4.8", "anthropic/claude-opus-4-8", "local/qwen3-4b",
    "openrouter/openai/gpt-5.5:nitro",
)  # fmt: skip


@pytest.mark.parametrize(
    ("target", "stopped"),
    [
        ("Work", [0, 1]),
        ("best", [0, 1]),
        ("work/special", [0, 1]),
        ("openai/gpt-5.5", [2, 3, 8]),
        ("gpt-5.5", [0, 1, 2, 3, 4, 8]),
        ("special", [0, 1]),
        ("work/deployment", [0, 1]),
        ("openai", [0, 1, 2, 3, 4, 8]),
        ("lane:openai", [2, 3]),
        ("vendor:anthropic", [5, 6]),
        ("claude-opus-4-8", [5, 6]),
        ("local/default", [7]),
    ],
)
def test_no_other_name_gets_round_a_switch(target, stopped):
    spelt = target_for(target, SETTINGS)
    assert [
        n for n, name in enumerate(MODELS) if spelt in covering(resolve(name, SETTINGS))
    ] == stopped


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("antropic", "Did you mean anthropic"),
        ("smart", "is a route"),
        ("anthropic/claude-*", "pattern"),
    ],
)
def test_a_target_that_would_stop_nothing_is_refused(target, said):
    with pytest.raises(UsageError, match=said):
        target_for(target, SETTINGS)
