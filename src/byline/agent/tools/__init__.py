"""The tools. Each is a struct of its arguments, whose docstring is what the model is told."""

import inspect
from collections.abc import Iterable
from typing import Any

import msgspec

from byline.agent import transcript
from byline.agent.entries import SystemPrompt
from byline.agent.tools import connector, delegation, files, memory, planning, shell, web
from byline.agent.tools.base import Action, ToolContext, ToolOutput
from byline.core.conversation import Tool, ToolCall
from byline.core.errors import BylineError

__all__ = ["ACTIONS", "FOR_SMALL_MODELS", "ToolContext", "ToolOutput", "admit", "execute", "offer"]

ACTIONS: dict[str, type[Action]] = {
    "bash": shell.Bash,
    "read": files.Read,
    "write": files.Write,
    "edit": files.Edit,
    "search": files.Search,
    "start": shell.Start,
    "process": shell.Watch,
    "fetch": web.Fetch,
    "web_search": web.WebSearch,
    "subagent": delegation.Subagent,
    "plan": planning.Plan,
    "schedule": planning.Schedule,
    "remember": memory.Remember,
    "recall": memory.Recall,
    "skill": memory.LoadSkill,
}
FOR_SMALL_MODELS = ("bash", "read", "write", "edit")


def offer(names: Iterable[str]) -> tuple[Tool, ...]:
    return tuple(_offer(name, ACTIONS[name]) for name in names)


def _offer(name: str, action: type[Action]) -> Tool:
    schema: dict[str, Any] = msgspec.json.schema(action)["$defs"][action.__name__]
    parameters = {key: schema[key] for key in ("type", "properties", "required")}
    return Tool(name, " ".join((inspect.getdoc(action) or "").split()), parameters)


async def admit(call: ToolCall, context: ToolContext) -> Action | ToolOutput:
    """The action that `call` asks for, or why not. Nothing has been done yet."""
    begun = transcript.last(SystemPrompt, context.session.entries)
    offered = [tool.name for tool in begun.tools] if begun else []
    try:
        if call.name not in offered:
            raise BylineError(
                f"There is no tool {call.name[:64]!r}. The tools are {', '.join(offered)}."
            )
        action = _parse(call) if call.name in ACTIONS else await connector.find(call, context)
        await action.authorize(context)
    except BylineError as error:
        return ToolOutput(str(error), is_error=True)
    return action


async def execute(action: Action, context: ToolContext) -> ToolOutput:
    """Whatever goes wrong goes back to the model, which can often put it right."""
    try:
        with context.runtime.approvals.for_one_call():
            return await action.execute(context)
    except BylineError as error:
        return ToolOutput(str(error), is_error=True)
    except OSError as error:
        return ToolOutput(f"{error.strerror or error}.", is_error=True)


def _parse(call: ToolCall) -> Action:
    action = ACTIONS[call.name]
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, Any])
        # Models write null for an argument that they mean to leave out, and "5" for 5.
        return msgspec.convert(
            {k: v for k, v in given.items() if v is not None}, action, strict=False
        )
    except (ValueError, RecursionError) as error:
        expected = ", ".join(action.__struct_fields__)
        raise BylineError(
            f"Invalid arguments: {str(error)[:200]}. Give a JSON object with: {expected}."
        ) from None
