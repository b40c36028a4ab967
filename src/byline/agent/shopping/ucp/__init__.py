"""A client for the Universal Commerce Protocol. See docs/ucp.md."""
