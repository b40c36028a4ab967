"""What a tool's result means, for interfaces, which never parse its text.

These are stored in transcripts and sent by the API, so tags and fields are never renamed.
"""

from msgspec import Struct


class Checklist(Struct, frozen=True, tag="checklist"):
    """The agent's plan, of which the first `done` steps are finished."""

    steps: tuple[str, ...]
    done: int


class NotAllowed(Struct, frozen=True, tag="denied"):
    """The call was not run, for want of the user's approval."""


Details = Checklist | NotAllowed
