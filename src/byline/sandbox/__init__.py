"""Keeping tools inside the workspace. See docs/sandbox.md."""

from byline.sandbox.backends import Finding, SandboxKind, find_backend
from byline.sandbox.boundary import Boundary, Denied
from byline.sandbox.process import CommandLimits, Outcome
from byline.sandbox.workspace import Sandbox

__all__ = [
    "Boundary", "CommandLimits", "Denied", "Finding", "Outcome", "Sandbox", "SandboxKind",
    "find_backend",
]  # fmt: skip
