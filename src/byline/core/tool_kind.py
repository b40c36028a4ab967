"""The kinds of tool. Kept apart so that interfaces need not import the tools."""

from typing import Literal

# What a call does, by which an interface picks its icon. It has no bearing on what is allowed.
ToolKind = Literal["read", "edit", "search", "execute", "fetch", "think", "other"]
