"""Failures in the forms that clients match on.

A failure's `detail` is merged in, so that a provider's own codes reach a client of its dialect.
"""

from byline.core.conversation import Failure, FailureKind
from byline.llm.providers.wire import Json, text

# Anything else is 400, the one status that no client retries.
_STATUS: dict[FailureKind, int] = {
    "auth": 401,
    "forbidden": 403,
    "killed": 403,
    "budget": 429,
    "throttled": 429,
    "not_found": 404,
    "quota": 429,
    "rate_limit": 429,
    "server": 500,
    "unreachable": 502,
    "cut": 502,
    "malformed": 502,
    "overloaded": 503,
    "timeout": 504,
}
OPENAI_CODES: dict[FailureKind, str] = {
    "context_overflow": "context_length_exceeded",
    "quota": "insufficient_quota",
    "rate_limit": "rate_limit_exceeded",
    "budget": "insufficient_quota",
    "throttled": "rate_limit_exceeded",
    "auth": "invalid_api_key",
    "not_found": "model_not_found",
    "unsupported": "unsupported_parameter",
}
_ANTHROPIC_STATUS: dict[FailureKind, int] = {"quota": 402, "budget": 402, "overloaded": 529}
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def openai_error(failure: Failure) -> tuple[int, Json]:
    status, code = _status(failure), OPENAI_CODES.get(failure.kind)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    if status == 429:
        kind = "insufficient_quota" if failure.kind in ("quota", "budget") else "rate_limit_error"
    error = {"type": kind, "param": None, "code": code, **failure.detail}
    if failure.kind == "context_overflow":
        error |= {"type": kind, "code": code}
    return status, {
        "error": error | {"message": _worded(failure, "exceeds the context window", "Your input ")}
    }


def anthropic_error(failure: Failure) -> tuple[int, Json]:
    own_type = text(failure.detail.get("type"))
    if failure.kind == "context_overflow" and own_type != "request_too_large":
        own_type = ""  # llama.cpp calls it a server's error, which a client would only retry.
    status = (
        (own_type and failure.status) or _ANTHROPIC_STATUS.get(failure.kind) or _status(failure)
    )
    kind = _ANTHROPIC_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    detail = failure.detail if own_type else {}
    message = failure.message if status == 413 else _worded(failure, "prompt is too long")
    return status, {"type": "error", "error": {"type": kind, **detail, "message": message}}


def _status(failure: Failure) -> int:
    keeps_its_own = failure.kind in ("bad_request", "auth", "server", "unavailable")
    least = 401 if failure.kind == "auth" else 400  # Gemini answers a bad key with 400.
    if keeps_its_own and failure.status and failure.status >= least:
        return failure.status
    return _STATUS.get(failure.kind, 400)


def _worded(failure: Failure, overflow: str, subject: str = "") -> str:
    """Clients shorten a conversation only when they read their own provider's words for this."""
    if failure.kind == "context_overflow" and overflow not in failure.message:
        return f"{subject}{overflow}: {failure.message}"
    return failure.message
