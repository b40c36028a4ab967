"""The list of toolsets."""

from contextlib import suppress
from functools import cache
from pkgutil import resolve_name

from byline.agent.tools.base import BaseTool, Toolset
from byline.core.conversation import ToolCall
from byline.core.errors import BylineError

# In the order of the prompt.
TOOLSETS = [
    "byline.agent.tools.shell:ShellTools",
    "byline.agent.tools.files:FileTools",
    "byline.agent.tools.web:WebTools",
    "byline.agent.tools.plan:PlanTools",
    "byline.agent.tools.schedule:ScheduleTools",
    "byline.agent.tools.memory:MemoryTools",
    "byline.agent.tools.skills:SkillTools",
    "byline.agent.tools.subagent:SubagentTools",
    "byline.agent.tools.connectors:ConnectorTools",
]

_load = cache(resolve_name)


def toolsets() -> list[type[Toolset]]:
    return [_load(name) for name in TOOLSETS]


def tools() -> list[type[BaseTool]]:
    return [tool for toolset in toolsets() for tool in toolset.tools]


def tool_named(name: str) -> type[BaseTool] | None:
    return next((tool for tool in tools() if tool.tool_name == name), None)


def parsed(call: ToolCall) -> BaseTool | None:
    """None if no listed tool has that name, or the arguments do not fit it."""
    with suppress(BylineError):
        if tool := tool_named(call.name):
            return tool.parse(call.arguments)
    return None


def summary(call: ToolCall) -> str:
    """One line on what a call is about. Any text in it may be a model's."""
    text = tool.summary() if (tool := parsed(call)) else call.arguments
    return " ".join(text[:200].split())
