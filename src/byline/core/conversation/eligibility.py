"""Whether a message may be trained on and, if not, why."""

from typing import Literal

from msgspec import Struct

Bar = Literal[
    "no_consent", "withdrawn", "private", "terms", "closed", "mismatch", "unknown", "retold",
    "real_screen", "mail",
]  # fmt: skip


class Eligibility(Struct, frozen=True, omit_defaults=True):
    """Whether a message may be trained on. `bar` is the reason if it may not."""

    bar: Bar | None = None
    thinks: bool = False  # Its plain thinking may go too, since a first-party model wrote it.


ELIGIBLE = Eligibility()
