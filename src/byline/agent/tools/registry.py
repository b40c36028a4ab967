"""The list of toolsets."""

from contextlib import suppress
from functools import cache
from pkgutil import resolve_name

from byline.agent.tools.base import BaseTool, Toolset
from byline.core.conversation import ToolCall
from byline.core.tool_kind import ToolKind

# In the order of the prompt.
TOOLSETS = [
    "byline.agent.tools.shell:ShellTools",
    "byline.agent.tools.processes:ProcessTools",
    "byline.agent.tools.files:FileTools",
    "byline.agent.tools.instructions:NestedInstructions",
    "byline.agent.tools.toolbox:Toolbox",
    "byline.agent.tools.web:WebTools",
    "byline.agent.tools.desktop.toolset:DesktopTools",
    "byline.agent.tools.browser.tool:BrowserTools",
    "byline.agent.tools.look:LookTools",
    "byline.agent.tools.shop.tool:ShopTools",
    "byline.agent.tools.plan:PlanTools",
    "byline.agent.tools.schedule:ScheduleTools",
    "byline.agent.tools.calendar.tool:CalendarTools",
    "byline.agent.tools.memory:MemoryTools",
    "byline.agent.tools.skills:SkillTools",
    "byline.agent.tools.subagent:SubagentTools",
    "byline.agent.tools.mail.tool:MailTools",
    "byline.agent.tools.connectors:ConnectorTools",
]

_load = cache(resolve_name)


def toolsets() -> list[type[Toolset]]:
    return [_load(name) for name in TOOLSETS]


def tools() -> list[type[BaseTool]]:
    return [tool for toolset in toolsets() for tool in toolset.tools]


def tool_named(name: str) -> type[BaseTool] | None:
    return next((tool for tool in tools() if tool.tool_name == name), None)


def kind_and_location(call: ToolCall) -> tuple[ToolKind, str | None]:
    if not (tool := tool_named(call.name)):
        return "other", None
    with suppress(Exception):
        return tool.tool_kind, tool.parse(call.arguments).location()
    return tool.tool_kind, None


def summary(call: ToolCall) -> str:
    """One line on what a call is about. Any text in it may be a model's."""
    text = call.arguments
    with suppress(Exception):  # A tool's mistake here must not make a conversation unreadable.
        if tool := tool_named(call.name):
            text = tool.parse(call.arguments).summary()
    return " ".join(text[:200].split())


def diff(call: ToolCall) -> tuple[str, str] | None:
    with suppress(Exception):
        if tool := tool_named(call.name):
            return tool.parse(call.arguments).diff()
    return None
