"""The values of `mode`. Kept apart so that settings and interfaces need not import the agent."""

from typing import Literal

# Read-only; each change is approved first; changes need no approval.
Mode = Literal["plan", "ask", "auto"]
