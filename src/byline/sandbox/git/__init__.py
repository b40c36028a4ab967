"""Keeping the agent from changing what git would run outside the sandbox."""
