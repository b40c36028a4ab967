"""What a model demands of a request's options. Relayed and translated requests share these."""

from byline.core.catalog import Model
from byline.llm.providers.codec import Target

THINKING_OFF_FOR_TOOL = "turned thinking off, since a tool call is forced"
TOOL_IN_PROMPT = "asked for the tool call in the system prompt, since the model cannot be forced"
LEAST_THINKING = "asked for the lowest effort, since the model's thinking cannot be turned off"

# Within every model's, and within most servers' windows.
_SAFE_OUTPUT = 8192
_AMPLE_OUTPUT = 32_768


def default_output(target: Target) -> int | None:
    """The output limit for a call that gives none. None leaves it to the host."""
    model, kind = target.model, target.kind
    if kind.dialect == "messages":
        return required_output(model)
    if model.default_output or not kind.sends_output_limit:
        return model.default_output
    return model.max_output or kind.fallback_output


def required_output(model: Model) -> int:
    """For Messages, which demands a limit."""
    if model.max_output:
        return model.max_output
    return min(model.context // 4, _AMPLE_OUTPUT) if model.context else _SAFE_OUTPUT


def demand_for_tool(name: str | None) -> str:
    which = f"the tool {name}" if name else "one of the tools"
    return f"You must reply by calling {which}, and not with text alone."
