"""A lane's own list of its models. Each host has its own names for the few facts that it gives."""

from contextlib import suppress

from byline.core.catalog import Dialect, Model, Price
from byline.core.conversation import ModelError
from byline.llm.providers.effort import BUDGETS
from byline.llm.providers.wire import Json, count, obj, objects, text

_PATHS = {"messages": "/models?limit=1000", "gemini": "/models?pageSize=1000"}
_CONTEXT = (
    "max_input_tokens",  # Anthropic
    "inputTokenLimit",  # Gemini
    "max_model_len",  # vLLM and SGLang
    "max_context_length",  # Mistral
    "context_window",  # Groq
    "context_length",  # OpenRouter, Fireworks, Moonshot and Together
)
_OUTPUT = ("outputTokenLimit", "max_completion_tokens", "max_output_tokens")
_RATES = {
    "prompt": "input",
    "completion": "output",
    "input_cache_read": "cache_read",
    "input_cache_write": "cache_write",
}
_LONGEST_NAME = 200


def listing_path(dialect: Dialect) -> str:
    return _PATHS.get(dialect, "/models")


def decode_listing(body: object) -> dict[str, Model]:
    """The models that can hold a conversation, by the lane's names for them."""
    rows = body if isinstance(body, list) else obj(body).get("data") or obj(body).get("models")
    if rows is None and "data" not in obj(body):
        raise ModelError("malformed", "the reply is not a list of models")
    listed = {}
    for row in filter(_can_chat, objects(rows)):
        name = text(row.get("id")) or text(row.get("name")).removeprefix("models/")
        if name and name.isprintable() and len(name) <= _LONGEST_NAME:
            listed[name] = _claude(row) if row.get("type") == "model" else _facts(row)
    return listed


def _can_chat(row: Json) -> bool:
    methods = row.get("supportedGenerationMethods")
    return (
        (not isinstance(methods, list) or "generateContent" in methods)
        and obj(row.get("capabilities")).get("completion_chat") is not False
        and row.get("lifecycle") != "retired"
    )


def _facts(row: Json) -> Model:
    # llama.cpp also gives n_ctx_train, which is not what it serves.
    context = _first(row, _CONTEXT) or _first(obj(row.get("meta")), ("n_ctx",))
    output = _first(row | obj(row.get("top_provider")), _OUTPUT)
    efforts = row.get("reasoning_efforts")
    return Model(
        context=context,
        max_output=None if output and context and output >= context else output,
        images=_sees(row),
        efforts=tuple(it for it in BUDGETS if isinstance(efforts, list) and it in efforts) or None,
        price=_price(obj(row.get("pricing"))),
    )


def _claude(row: Json) -> Model:
    abilities = obj(row.get("capabilities"))
    types, levels = obj(obj(abilities.get("thinking")).get("types")), obj(abilities.get("effort"))
    efforts = [it for it in BUDGETS if _supports(levels, it)]
    if efforts and _supports(types, "disabled"):
        efforts.insert(0, "none")
    return Model(
        context=_first(row, _CONTEXT),
        max_output=_first(row, ("max_tokens",)),
        reasoning="adaptive" if _supports(types, "adaptive") else None,
        images=_supports(abilities, "image_input"),
        efforts=tuple(efforts) or None,
    )


def _supports(abilities: Json, name: str) -> bool | None:
    said = obj(abilities.get(name)).get("supported")
    return said if isinstance(said, bool) else None


def _first(row: Json, keys: tuple[str, ...]) -> int | None:
    return next((number for key in keys if (number := count(row.get(key)))), None)


def _sees(row: Json) -> bool | None:
    if isinstance(inputs := obj(row.get("architecture")).get("input_modalities"), list):
        return "image" in inputs
    said = obj(row.get("capabilities")).get("vision"), row.get("supports_image_input")
    return next((it for it in said if isinstance(it, bool)), None)


def _price(pricing: Json) -> Price | None:
    """OpenRouter's form: dollars for one token, as text, and -1 for a price that varies."""
    rates: Json = {}
    for key, name in _RATES.items():
        with suppress(ValueError):
            if 0 <= (rate := float(text(pricing.get(key)))) <= 1:
                rates[name] = round(rate * 1e6, 6)
    return Price(**rates) if "input" in rates and "output" in rates else None
