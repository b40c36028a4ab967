"""The HTTP API and its client. See docs/api.md."""
