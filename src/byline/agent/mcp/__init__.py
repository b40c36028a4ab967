"""Tools from MCP servers. See docs/connectors.md."""

from byline.agent.mcp.pool import Connectors
from byline.agent.mcp.results import ConnectorResult
from byline.agent.mcp.sandbox import ConnectorSandbox
from byline.agent.mcp.tools import ConnectorTool

__all__ = ["ConnectorResult", "ConnectorSandbox", "ConnectorTool", "Connectors"]
