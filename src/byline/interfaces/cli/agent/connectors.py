"""`byline connectors`."""

import asyncio

import typer

from byline.interfaces.cli.agent.workspace import open_workspace
from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.terminal.output import list_rows, one_line, say, warn


def connectors(workspace: Workspace = None, as_json: AsJson = False) -> None:
    """List the tools of your connectors (MCP servers).

    Each connector is started and asked. Exits with 1 if one fails.
    """
    from byline.agent.mcp.session import SessionConnectors, is_allowed
    from byline.sandbox.backends.discovery import find_backend

    problems: list[str] = []

    async def list_tools() -> list[dict[str, object]]:
        backend = (await find_backend("auto", guard.boundary, home.cache, say)).backend
        connections = SessionConnectors(home, settings, guard, backend, problems.append)
        try:
            tools = await connections.tools(refresh=True)
        finally:
            await connections.close()
        return [
            {
                "tool": f"{tool.server}/{tool.name}",
                "allowed": is_allowed(tool, settings),
                "description": tool.offered.description,
            }
            for tool in tools
        ]

    with open_workspace(workspace) as (home, settings, guard):
        found = asyncio.run(list_tools())
    columns = {
        "TOOL": lambda row: row["tool"],
        "IN CONFIG.TOML": lambda row: "allowed" if row["allowed"] else "asks",
        "DESCRIPTION": lambda row: one_line(row["description"], 80),
    }
    list_rows(found, as_json, columns, f"There are no tools. Connectors go in {home.connectors}.")
    for problem in problems:
        warn(problem)
    raise typer.Exit(1 if problems else 0)
