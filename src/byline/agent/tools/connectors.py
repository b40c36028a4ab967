"""The tools of the user's MCP servers."""

import asyncio
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path
from typing import Any

import msgspec

from byline.agent import history
from byline.agent.approvals import Deed
from byline.agent.context import images
from byline.agent.entries import Sources
from byline.agent.mcp import Connectors, ConnectorTool
from byline.agent.mcp.session import SessionConnectors, is_allowed
from byline.agent.proposals import Proposal
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import (
    BaseTool,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
)
from byline.agent.tools.tracing import Tracing
from byline.core.conversation import ToolCall
from byline.core.errors import BylineError
from byline.sandbox.boundary import Boundary
from byline.sandbox.tracing import Trace


class CallConnector(Deed, frozen=True):
    """A call of a connector's tool."""

    kind = "connector"
    may_last = True

    server: str
    tool: str
    arguments: dict[str, Any]

    def subject(self) -> str:
        return f"{self.server}/{self.tool}"

    def question(self) -> str:
        shown = msgspec.json.format(msgspec.json.encode(self.arguments).decode())
        return f"Call {self.subject()} with these arguments?\n{shown}"


class ConnectorCall(BaseTool):
    """Any tool of a connector's, with arguments that fit its schema."""

    tool: ConnectorTool
    arguments: dict[str, Any]

    async def proposal(self, context: ToolContext) -> Proposal | None:
        return None if self.tool.is_read_only else await super().proposal(context)

    async def authorize(self, context: ToolContext) -> None:
        if not is_allowed(self.tool, context.runtime.settings):
            await context.require(CallConnector(self.tool.server, self.tool.name, self.arguments))

    async def execute(self, context: ToolContext) -> ToolOutput:
        toolset = context.runtime.get(ConnectorTools)
        connectors = await toolset.connectors()
        # A local server may change the workspace, which undo must know of.
        async with context.runtime.sandbox(writes=True) if self.tool.local else nullcontext():
            result = await connectors.call(self.tool, self.arguments, context.limits.seconds)
        pictures = [await asyncio.to_thread(images.sendable, data) for data in result.images]
        text = history.abridged(result.text, context.limits.output) or "Done, with no output."
        sources = Sources()
        if self.tool.local:
            boundary = Boundary(context.runtime.workspace, connectors.hidden)
            via = f"the connector tool {context.call.name}"
            tracing = context.runtime.get(Tracing)
            sources = await tracing.sources(text, toolset.trace, boundary, [Path("/")], via)
        return ToolOutput(text, result.is_error, tuple(pictures), sources)


class ConnectorTools(Toolset):
    """Whatever the servers in mcp.json offer, and the connections to them."""

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self._connectors = SessionConnectors(
            runtime.home, runtime.settings, runtime.privacy, runtime.backend, runtime.warn
        )
        self.trace: Trace | None = None
        self._tracing = AsyncExitStack()

    async def connectors(self) -> SessionConnectors:
        """A server may read a file at any time and tell of it later, so it is traced throughout."""
        if not self.trace and not self.runtime.private and self.runtime.home.connectors.exists():
            self.trace = await self._tracing.enter_async_context(self.runtime.get(Tracing).traced())
        self._connectors.privacy = self.runtime.privacy  # Each turn has a new one.
        return self._connectors

    async def offer(self, recipient: Recipient) -> Offer:
        if recipient.small:
            return Offer()
        return Offer([tool.offered for tool in await (await self.connectors()).tools()])

    async def find(self, call: ToolCall) -> ConnectorCall | None:
        if self.runtime.private:
            raise BylineError("A private session has no connectors.")
        for tool in await (await self.connectors()).tools():
            if tool.offered.name == call.name:
                return ConnectorCall(tool, Connectors.check(tool, call.arguments))
        return None

    async def close(self) -> None:
        await self._connectors.close()
        await self._tracing.aclose()
