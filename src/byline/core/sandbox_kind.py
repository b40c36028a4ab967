"""The values of `--sandbox`. Kept apart so that the CLI and the API need not import a back end."""

from typing import Literal

SandboxKind = Literal["auto", "bubblewrap", "vm", "seatbelt", "none"]
