from collections.abc import Iterator

from byline.llm.compat.protocol import RelayRules, Slot
from byline.llm.providers import Target
from byline.llm.providers.responses.request import ENCRYPTED, encode_turn
from byline.llm.providers.wire import Json, objects, text


def _strip(items: list[Json]) -> list[Json]:
    kept = []
    for item in items:
        if item.get("role") or item.get("call_id"):
            item.pop("id", None)  # It ties the item to reasoning that is gone.
            kept.append(item)
        elif item["type"] != "reasoning" and item.get("encrypted_content"):
            kept.append(item)  # A compaction, whose issuer has been checked already.
    return kept


def _is_result(item: Json) -> bool:
    return text(item.get("type")).endswith("_output")


def _calls(item: Json) -> list[Slot]:
    return [(item, "call_id")] if text(item.get("call_id")) and not _is_result(item) else []


def _results(item: Json) -> list[Slot]:
    return [(item, "call_id")] if text(item.get("call_id")) and _is_result(item) else []


def _schemas(body: Json) -> list[Slot]:
    return [(tool, "parameters") for tool in objects(body.get("tools"))]


def _fit(body: Json, target: Target) -> Iterator[str]:
    # Later calls cannot refer to what the provider stored, so the reasoning has to come here.
    if body.get("store") is None or target.kind.always_streams:
        if body.get("store"):
            yield "turned store off, as the lane demands"
        body["store"] = False
    included = body.get("include") or []
    included = [included] if isinstance(included, str) else included
    if target.model.reasoning != "none" and ENCRYPTED not in included:
        body["include"] = [*included, ENCRYPTED]
    if target.kind.always_streams and isinstance(body.get("input"), str):
        body["input"] = [{"role": "user", "content": body["input"]}]


RELAY = RelayRules(
    "input", ("reasoning", "effort"), _strip, encode_turn, _calls, _results, _schemas, _fit
)
