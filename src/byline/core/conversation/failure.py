"""Why a model call failed, in terms that do not depend on the provider."""

from typing import Any, Literal

from msgspec import Struct

from byline.core.errors import BylineError

FailureKind = Literal[
    "bad_request",
    "context_overflow",
    "auth",
    "not_found",
    "quota",
    "rate_limit",
    "overloaded",
    "server",
    "unreachable",
    "timeout",
    "cut",  # The reply ended before its terminal event.
    "malformed",  # The reply was not in the lane's dialect.
    "unavailable",  # Byline could not send the call: no key, no model file, no store.
    "unsupported",  # The request needs something that the lane lacks.
    "forbidden",  # The caller's token may not use the lane or the model.
    "killed",  # The user's kill switch covers it.
    "budget",  # The user's own limit on money, and not the provider's.
    "throttled",  # The user's own limit on calls.
]


class Failure(Struct, frozen=True, omit_defaults=True):
    """Why a model call failed, as data that can be stored or sent."""

    kind: FailureKind
    message: str
    status: int | None = None  # The provider's HTTP status, if it was not a success.
    detail: dict[str, Any] = {}  # The provider's error object, which clients may match on.
    retry_after: float | None = None  # Seconds.


class ModelError(BylineError):
    """A `Failure` as an exception."""

    def __init__(
        self,
        kind: FailureKind,
        message: str,
        status: int | None = None,
        detail: dict[str, Any] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message, status, detail or {}, retry_after)
