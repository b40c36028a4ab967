"""A request's options, brought within what its target takes. Each change is listed."""

from msgspec.structs import replace

from byline.core.conversation import ModelError, OutputFormat, Request, ToolChoice
from byline.llm.compat.protocol import FIT_THIS, SCHEMA_IN_PROMPT
from byline.llm.providers import CODECS, Target
from byline.llm.providers.effort import budget_for, nearest
from byline.llm.providers.limits import (
    THINKING_OFF_FOR_TOOL,
    TOOL_IN_PROMPT,
    default_output,
    demand_for_tool,
)
from byline.llm.providers.messages.thinking import first_reply_of_turn, why_not_think
from byline.llm.providers.wire import dumps
from byline.llm.routing import schemas

_LEAST_RESPONSES_OUTPUT = 16
_GEMINIS_BUDGETS = range(512, 24576)  # What every model of that generation takes.
RANDOMNESS = ("temperature", "top_p", "top_k")


def fit_options(request: Request, target: Target, changes: list[str]) -> Request:
    # In this order, since each depends on the one before.
    request = replace(request, max_output=_max_output(request, target, changes))
    request = replace(request, effort=_effort(request, target, changes))
    request = _forced_tool(request, target, changes)
    request = replace(request, budget=_budget(request, target, changes))
    request = _sampling(request, target, changes)
    if request.for_openai:
        takes = target.kind.dialect == "responses" and target.kind.vendor == "openai"
        kept = {
            k: v for k, v in request.for_openai.items() if takes and k not in target.kind.refuses
        }
        if lost := [name for name in request.for_openai if name not in kept]:
            changes.append(f"left out {', '.join(lost)}, which the lane does not take")
        request = replace(request, for_openai=kept)
    if target.kind.dialect == "gemini" and request.tools and not request.tool_choice.parallel:
        changes.append("left out the ban on parallel tool calls, which Gemini lacks")
    return _output(request, request.output, target, changes) if request.output else request


def _max_output(request: Request, target: Target, changes: list[str]) -> int | None:
    asked, limit = request.max_output, target.model.max_output
    if asked == 0:
        raise ModelError(
            "bad_request", "The limit on output tokens must be at least 1 for this lane."
        )
    if "max_output_tokens" in target.kind.refuses:
        if asked:
            changes.append("left out the output limit, which the lane refuses")
        return None
    if asked and limit and asked > limit:
        changes.append(f"lowered the output limit to the model's {limit}")
        return limit
    if asked and asked < _LEAST_RESPONSES_OUTPUT and target.kind.dialect == "responses":
        changes.append(f"raised the output limit to the lane's least, {_LEAST_RESPONSES_OUTPUT}")
        return _LEAST_RESPONSES_OUTPUT
    return asked or default_output(target)


def _effort(request: Request, target: Target, changes: list[str]) -> str | None:
    effort = request.effort or target.model.effort
    if target.model.reasoning == "none":
        if (effort or request.shows_reasoning) and effort != "none":
            changes.append("left out the effort, since the model does not reason")
        return "none" if target.kind.dialect == "messages" else None
    effort = effort and fit_effort(effort, target, changes)
    if target.kind.dialect != "messages" or effort == "none":
        return effort
    if not effort and not request.thinks and not target.model.thinks_unasked:
        return "none"
    if target.model.reasoning == "budget" and (obstacle := _against_thinking(request)):
        changes.append(obstacle)
        return "none"
    return effort


def fit_effort(effort: str, target: Target, changes: list[str]) -> str | None:
    offered = target.efforts
    if offered is None or effort in offered:
        return effort
    fitted = nearest(effort, offered)
    changes.append(f"changed the effort from {effort[:20]} to {fitted or 'the default'}")
    return fitted


def _forced_tool(request: Request, target: Target, changes: list[str]) -> Request:
    choice, rule = request.tool_choice, target.model.forced_tools
    if not request.tools or choice.mode != "required":
        return request
    if rule == "never":
        changes.append(TOOL_IN_PROMPT)
        request = replace(request, tool_choice=ToolChoice(parallel=choice.parallel))
        return _instructed(request, demand_for_tool(choice.name), request.output)
    if rule == "without_thinking" and request.effort != "none":
        changes.append(THINKING_OFF_FOR_TOOL)
        return replace(request, effort="none")
    return request


def _budget(request: Request, target: Target, changes: list[str]) -> int | None:
    """For Gemini 2.5. Claude's encoder finds its own, since a client with a number is relayed."""
    asked = request.budget
    if request.effort in (None, "none"):
        return None
    if target.kind.dialect != "gemini" or target.model.reasoning != "budget":
        if asked:
            changes.append(
                f"asked for the effort {request.effort} in place of {asked} tokens of thinking"
            )
        return None
    room = request.max_output or _GEMINIS_BUDGETS.stop
    budget = min(asked, room - 1) if asked else budget_for(request.effort, room)
    budget = min(max(budget, _GEMINIS_BUDGETS.start), _GEMINIS_BUDGETS.stop)
    if asked and budget != asked:
        changes.append(f"changed the thinking budget from {asked} to {budget}")
    return budget


def _against_thinking(request: Request) -> str | None:
    first = first_reply_of_turn(
        request.messages, lambda it: it.role == "assistant", lambda it: not it.results
    )
    return why_not_think(
        began_without=first is not None and not first.reasoning,
        budget=budget_for("max", request.max_output) if request.max_output else None,
        forces_tool=bool(request.tools) and request.tool_choice.mode == "required",
    )


def _sampling(request: Request, target: Target, changes: list[str]) -> Request:
    dialect = target.kind.dialect
    refused = set(target.kind.refuses)
    if dialect == "messages" and "temperature" in request.sampling:
        refused.add("top_p")  # Claude takes one or the other.
    if target.model.sampling is False or (dialect == "messages" and request.effort != "none"):
        refused.update(RANDOMNESS)
    kept = {
        k: v
        for k, v in request.sampling.items()
        if k in CODECS[dialect].sampling and k not in refused
    }
    if lost := [name for name in request.sampling if name not in kept]:
        changes.append(f"left out {', '.join(lost)}, which the model does not take here")
    if dialect == "messages" and kept.get("temperature", 0) > 1:
        kept["temperature"] = 1
        changes.append("lowered the temperature to the lane's highest, 1")
    return replace(request, sampling=kept)


def _output(request: Request, output: OutputFormat, target: Target, changes: list[str]) -> Request:
    dialect, schema = target.kind.dialect, output.schema
    if schema is None:
        if dialect != "messages":
            return request
        changes.append(
            "asked for JSON in the system prompt, since the lane needs a schema to enforce it"
        )
        return _instructed(request, "Answer with one JSON object and nothing else.", None)
    if not target.kind.json_schemas:
        changes.append(SCHEMA_IN_PROMPT)
        return _instructed(request, f"{FIT_THIS} {dumps(schema)}", OutputFormat())
    if dialect == "messages" and (reshaped := schemas.for_claude(schema)) != schema:
        changes.append("closed the objects of the answer's schema, and put its bounds in words")
        return replace(request, output=replace(output, schema=reshaped))
    if dialect in ("chat", "responses") and output.strict and not schemas.is_closed(schema):
        changes.append("sent the answer's schema as not strict, since it has optional properties")
        return replace(request, output=replace(output, strict=False))
    return request


def _instructed(request: Request, instruction: str, output: OutputFormat | None) -> Request:
    return replace(request, system=f"{request.system}\n\n{instruction}".lstrip(), output=output)
