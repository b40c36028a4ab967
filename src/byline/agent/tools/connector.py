"""Any tool of a connector's."""

import asyncio
from typing import Any

import msgspec

from byline.agent import history
from byline.agent.context import images
from byline.agent.entries import Sources
from byline.agent.mcp import Connectors, ConnectorTool
from byline.agent.mcp.session import is_allowed
from byline.agent.tools.base import Action, Job, Output, names
from byline.core.conversation import ToolCall
from byline.core.errors import BylineError


class ConnectorCall(Action):
    tool: ConnectorTool
    arguments: dict[str, Any]

    async def ask_leave(self, job: Job) -> None:
        name = f"{self.tool.server}/{self.tool.name}"
        if is_allowed(self.tool, job.workshop.settings):
            return
        shown = msgspec.json.format(msgspec.json.encode(self.arguments).decode())
        await job.require("connector", name, f"Call {name} with these arguments?\n{shown}")

    async def perform(self, job: Job) -> Output:
        connections = job.workshop.connections
        if self.tool.local:
            await job.workshop.keep_undo()
        result = await connections.call(self.tool, self.arguments, job.limits.seconds)
        pictures = [await asyncio.to_thread(images.sendable, data) for data in result.images]
        return Output(
            history.abridged(result.text, job.limits.output) or "Done, with no output.",
            result.is_error,
            tuple(pictures),
            Sources(reach=("/",), barred=names(connections.hidden))
            if self.tool.local
            else Sources(),
        )


async def find(call: ToolCall, job: Job) -> ConnectorCall:
    job.require_ordinary("connectors")
    for tool in await job.workshop.connections.tools():
        if tool.offered.name == call.name:
            return ConnectorCall(tool, Connectors.check(tool, call.arguments))
    raise BylineError(f"The connector that had {call.name} is no longer there.")
