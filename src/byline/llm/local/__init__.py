"""The embedded model: choosing, fetching and serving it, and giving it dependable tool calls."""
