"""Any tool of a connector's."""

import asyncio
from typing import Any

import msgspec

from byline.agent import history
from byline.agent.context import images
from byline.agent.entries import Sources
from byline.agent.mcp import Connectors, ConnectorTool
from byline.agent.mcp.session import is_allowed
from byline.agent.tools.base import Action, ToolContext, ToolOutput, names
from byline.core.conversation import ToolCall
from byline.core.errors import BylineError


class ConnectorCall(Action):
    tool: ConnectorTool
    arguments: dict[str, Any]

    async def authorize(self, context: ToolContext) -> None:
        name = f"{self.tool.server}/{self.tool.name}"
        if is_allowed(self.tool, context.runtime.settings):
            return
        shown = msgspec.json.format(msgspec.json.encode(self.arguments).decode())
        await context.require("connector", name, f"Call {name} with these arguments?\n{shown}")

    async def execute(self, context: ToolContext) -> ToolOutput:
        connections = context.runtime.connections
        if self.tool.local:
            await context.runtime.keep_undo()
        result = await connections.call(self.tool, self.arguments, context.limits.seconds)
        pictures = [await asyncio.to_thread(images.sendable, data) for data in result.images]
        return ToolOutput(
            history.abridged(result.text, context.limits.output) or "Done, with no output.",
            result.is_error,
            tuple(pictures),
            Sources(reach=("/",), barred=names(connections.hidden))
            if self.tool.local
            else Sources(),
        )


async def find(call: ToolCall, context: ToolContext) -> ConnectorCall:
    context.require_ordinary("connectors")
    for tool in await context.runtime.connections.tools():
        if tool.offered.name == call.name:
            return ConnectorCall(tool, Connectors.check(tool, call.arguments))
    raise BylineError(f"The connector that had {call.name} is no longer there.")
