"""What a failure means for the call, and for the lane."""

from byline.core.conversation import Failure, FailureKind
from byline.llm.routing.names import Choice

# Another model would fare no better with these. And a name that the provider does not know is a
# mistake to fix, which a fallback would hide for good.
_FINAL: set[FailureKind] = {"bad_request", "not_found"}
_PASSING: set[FailureKind] = {
    "rate_limit", "overloaded", "server", "unreachable", "timeout", "cut", "malformed",
}  # fmt: skip
_LASTING: set[FailureKind] = {"auth", "quota"}
_WHOLE_LANE: set[FailureKind] = {*_LASTING, "unreachable"}
_LASTING_FACTOR = 10
_LONGEST_SECONDS = 86_400


def allows_fallback(failure: Failure) -> bool:
    return failure.kind not in _FINAL


def rules_out(choice: Choice, failed: Choice, failure: Failure) -> bool:
    """Whether one model's failure says that another would fail too."""
    if failure.kind == "context_overflow":
        ours, theirs = choice.model.context, failed.model.context
        return ours is not None and theirs is not None and ours <= theirs
    return choice.lane_name == failed.lane_name and failure.kind in _WHOLE_LANE


def at_fault(failure: Failure, choice: Choice) -> str:
    """Rate limits are set for each model, and one can be overloaded while the rest are not."""
    return choice.lane_name if failure.kind in _WHOLE_LANE else choice.name


def cooldown(failure: Failure, usual_seconds: float) -> float | None:
    """How long routes should leave what failed alone. None if the provider is not to blame."""
    if failure.kind not in _PASSING | _LASTING:
        return None
    if failure.retry_after is not None:
        return min(failure.retry_after, _LONGEST_SECONDS)
    return usual_seconds * (_LASTING_FACTOR if failure.kind in _LASTING else 1)
