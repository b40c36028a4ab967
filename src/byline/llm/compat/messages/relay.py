from collections.abc import Iterator

from byline.llm.compat.messages.request import ATTRIBUTION, ATTRIBUTION_LEFT_OUT
from byline.llm.compat.protocol import RelayRules, Slot
from byline.llm.providers import Target
from byline.llm.providers.effort import BUDGETS, budget_for, effort_for, nearest
from byline.llm.providers.limits import (
    LEAST_THINKING,
    THINKING_OFF_FOR_TOOL,
    TOOL_IN_PROMPT,
    demand_for_tool,
)
from byline.llm.providers.messages.request import encode_turn
from byline.llm.providers.messages.thinking import first_reply_of_turn, why_not_think
from byline.llm.providers.wire import Json, count, obj, objects, text

_ANYONES = ("text", "tool_use", "compaction")
_THINKING = ("thinking", "redacted_thinking")


def _strip(items: list[Json]) -> list[Json]:
    for message in items:
        if isinstance(message["content"], list):
            message["content"] = _blocks(message, *_ANYONES)
            for block in message["content"]:
                block.pop("citations", None)  # They point into results that are left out.
    return [message for message in items if message["content"]]


def _blocks(message: Json, *kinds: str) -> list[Json]:
    return [block for block in objects(message["content"]) if block["type"] in kinds]


def _calls(message: Json) -> list[Slot]:
    return [(block, "id") for block in _blocks(message, "tool_use")]


def _results(message: Json) -> list[Slot]:
    return [(block, "tool_use_id") for block in _blocks(message, "tool_result")]


def _schemas(body: Json) -> list[Slot]:
    return [(tool, "input_schema") for tool in objects(body.get("tools"))]


def _fit(body: Json, target: Target) -> Iterator[str]:
    system = objects(body.get("system"))
    line = text(system[0].get("text")).strip() if system else ""
    if line.startswith(ATTRIBUTION) and "\n" not in line and not _is_claude(target):
        del body["system"][0]
        yield ATTRIBUTION_LEFT_OUT
    for place, message in enumerate(body["messages"]):
        said = _blocks(message, "text") if message["role"] == "assistant" else ()
        # Replies can hold them, but requests may not.
        if blank := [block for block in said if not text(block.get("text")).strip()]:
            content = [block for block in message["content"] if block not in blank]
            body["messages"][place] = message | {"content": content}
            yield "left out an empty text block"
    body["messages"] = [m for m in body["messages"] if m["content"] or m["role"] != "assistant"]
    yield from _fit_forced_tool(body, target)
    yield from _fit_thinking_off(body, target)
    yield from _restyle_thinking(body, target)
    if obj(body.get("thinking")).get("type") == "enabled" and (obstacle := _against_a_budget(body)):
        del body["thinking"]
        edits = objects(obj(body.get("context_management")).get("edits"))
        if edits:  # An edit that clears thinking is refused where there is none.
            body["context_management"]["edits"] = [
                e for e in edits if "thinking" not in text(e.get("type"))
            ]
        yield obstacle


def _fit_forced_tool(body: Json, target: Target) -> Iterator[str]:
    choice, rule = obj(body.get("tool_choice")), target.model.forced_tools
    if choice.get("type") not in ("any", "tool"):
        return
    if rule == "never":
        choice["type"] = "auto"
        system = body.get("system") or []
        blocks = [{"type": "text", "text": system}] if isinstance(system, str) else system
        demand = demand_for_tool(text(choice.pop("name", None)))
        body["system"] = [*blocks, {"type": "text", "text": demand}]
        yield TOOL_IN_PROMPT
    elif rule == "without_thinking" and obj(body.get("thinking")).get("type") != "disabled":
        body["thinking"] = {"type": "disabled"}
        yield THINKING_OFF_FOR_TOOL


def _fit_thinking_off(body: Json, target: Target) -> Iterator[str]:
    if obj(body.get("thinking")).get("type") != "disabled" or not target.model.thinks_unasked:
        return
    config = obj(body.get("output_config"))
    if target.efforts and "none" not in target.efforts:
        del body["thinking"]
        body["output_config"] = config | {"effort": nearest("none", target.efforts)}
        yield LEAST_THINKING
    elif config.get("effort") in ("xhigh", "max"):
        config["effort"] = "high"
        yield "lowered the effort to high, the most that the model takes without thinking"


def _restyle_thinking(body: Json, target: Target) -> Iterator[str]:
    """A client that knows the model by an alias cannot know how it is to be asked to think."""
    thinking, model = obj(body.get("thinking")), target.model
    if thinking.get("type") == "adaptive" and model.reasoning == "budget":
        effort = text(obj(body.get("output_config")).pop("effort", None))
        body["thinking"] = {"type": "enabled", "budget_tokens": budget_for(effort, _output(body))}
        yield "asked for thinking by a budget, as the model needs"
    elif (
        model.reasoning == "budget"
        and model.efforts is None
        and obj(body.get("output_config")).pop("effort", None)
    ):
        yield "left out the effort, which the model does not take"
    elif (
        thinking.get("type") == "enabled"
        and model.reasoning == "adaptive"
        and model.sampling is False
    ):
        effort = effort_for(count(thinking.pop("budget_tokens", None)))
        thinking["type"] = "adaptive"
        body["output_config"] = {"effort": effort, **obj(body.get("output_config"))}
        yield "asked for adaptive thinking, as the model needs"


def _against_a_budget(body: Json) -> str | None:
    first = first_reply_of_turn(
        body["messages"],
        lambda it: it["role"] == "assistant",
        lambda it: it["role"] == "user" and not _results(it),
    )
    forces_tool = obj(body.get("tool_choice")).get("type") in ("any", "tool")
    budget = count(body["thinking"].get("budget_tokens")) or None
    return why_not_think(
        began_without=first is not None and not _blocks(first, *_THINKING),
        budget=None if forces_tool else budget,  # If both apply, the receipt names the tool call.
        forces_tool=forces_tool,
    )


def _output(body: Json) -> int:
    return count(body.get("max_tokens")) or 2 * BUDGETS["max"]  # A count of tokens has no limit.


def _is_claude(target: Target) -> bool:
    return "anthropic" in (target.kind.vendor, target.model.vendor) or "claude" in target.upstream


RELAY = RelayRules(
    "messages", ("output_config", "effort"), _strip, encode_turn, _calls, _results, _schemas, _fit
)
