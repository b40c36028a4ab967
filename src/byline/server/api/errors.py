"""The API's errors. A code is for programs and never changes; a message is for people."""

import errno
from typing import Literal

import msgspec
from aiohttp import web
from msgspec import Struct

from byline.core.errors import (
    SHORTAGES,
    BylineError,
    Conflict,
    Forbidden,
    NotFound,
    OutOfResources,
    UsageError,
)
from byline.store.db.backend import StoreBusy, StoreError, StoreFull
from byline.store.sessions.idempotency import KeyInUse, KeyReused, OutcomeUnknown

ErrorCode = Literal[
    "invalid_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "conflict",
    "request_in_progress",
    "request_interrupted",
    "too_large",
    "idempotency_key_reused",
    "internal_error",
    "store_error",
    "out_of_resources",
    "store_busy",
    "disk_full",
]

STATUSES: dict[ErrorCode, int] = {
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "request_in_progress": 409,
    "request_interrupted": 409,
    "too_large": 413,
    "idempotency_key_reused": 422,
    "internal_error": 500,
    "store_error": 500,
    "out_of_resources": 503,
    "store_busy": 503,
    "disk_full": 507,
}
_CODES: dict[type, ErrorCode] = {
    UsageError: "invalid_request",
    Forbidden: "forbidden",
    NotFound: "not_found",
    Conflict: "conflict",
    KeyInUse: "request_in_progress",
    OutcomeUnknown: "request_interrupted",
    KeyReused: "idempotency_key_reused",
    StoreError: "store_error",
    OutOfResources: "out_of_resources",
    StoreBusy: "store_busy",
    StoreFull: "disk_full",
}
_TEMPORARY = ("request_in_progress", "out_of_resources", "store_busy")
_RETRY_SECONDS = 2


class ErrorReply(Struct, frozen=True):
    """The body of every error."""

    error: str
    code: ErrorCode


def code_of(error: BylineError | OSError) -> ErrorCode:
    if isinstance(error, OSError):
        if error.errno in SHORTAGES:
            return "out_of_resources"
        return "disk_full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "internal_error"
    return next((_CODES[it] for it in type(error).__mro__ if it in _CODES), "internal_error")


def status_of(error: BylineError | OSError) -> int:
    return STATUSES[code_of(error)]


def failure(code: ErrorCode, message: str) -> web.Response:
    printable = message.encode(errors="replace").decode()  # A file's name may not be UTF-8.
    return web.Response(
        status=STATUSES[code],
        body=msgspec.json.encode(ErrorReply(printable, code)),
        content_type="application/json",
        headers={"retry-after": str(_RETRY_SECONDS)} if code in _TEMPORARY else None,
    )
