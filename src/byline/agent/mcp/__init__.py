"""Tools from MCP servers. See docs/connectors.md."""

from byline.agent.mcp.jail import Jail
from byline.agent.mcp.pool import Connectors
from byline.agent.mcp.results import Result
from byline.agent.mcp.tools import ConnectorTool

__all__ = ["ConnectorTool", "Connectors", "Jail", "Result"]
