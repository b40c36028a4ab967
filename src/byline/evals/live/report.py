"""What a live check finds. These are the public JSON of `byline doctor --live`."""

from typing import Literal

from msgspec import Struct

from byline.core.conversation import FailureKind, Usage

CheckStatus = Literal["ok", "warning", "fault", "skipped"]


class CallError(Struct, frozen=True):
    """Why a call failed, in the provider's words if it gave any."""

    kind: FailureKind | None
    http_status: int | None
    message: str


class Remedy(Struct, frozen=True):
    """The likely cause of a fault or a warning, and what to do about it."""

    advice: str
    command: str | None = None
    config: tuple[str, ...] = ()  # Lines for config.toml.


class CheckResult(Struct, frozen=True):
    """The outcome of one check."""

    check: str
    status: CheckStatus
    summary: str
    error: CallError | None = None
    remedy: Remedy | None = None


class CostCeiling(Struct, frozen=True):
    """The most that a live check can use."""

    calls: int
    input_tokens: int
    output_tokens: int | None  # None if the lane takes no limit on output.
    cost: float | None  # US dollars. None if the price or the output is unknown.


class LiveReport(Struct, frozen=True):
    """A whole live check."""

    version: str
    model: str
    kind: str  # The lane's.
    ok: bool
    checks: list[CheckResult]
    at_most: CostCeiling
    receipts: list[str]
    usage: Usage
    cost: float | None
