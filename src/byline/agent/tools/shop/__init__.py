"""The `shop` tool."""
