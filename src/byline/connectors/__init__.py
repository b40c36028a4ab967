"""Tools from MCP servers. See docs/connectors.md."""

from byline.connectors.jail import Jail
from byline.connectors.pool import Connectors
from byline.connectors.results import Result
from byline.connectors.tools import ConnectorTool

__all__ = ["ConnectorTool", "Connectors", "Jail", "Result"]
