"""Keeping tools inside the workspace. See docs/sandbox.md."""
