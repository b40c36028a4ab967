"""Providers' errors, as types. The body decides before the status does, since hosts disguise
a spent quota as 400 or 429, and an error inside a stream has status 200."""

import re
from typing import Any

from byline.core.conversation import Failure, FailureKind, ModelError
from byline.llm.providers.wire import Json, count, dumps, excerpt, loads, obj, objects, text

_OVERFLOW = (
    r"context[_ ](length|window|size)[_ ](has been )?exceeded",  # OpenAI, llama.cpp
    r"(prompt|input) (is )?too long",  # Anthropic, Bedrock, Ollama, Z.ai
    r"exceeds? (the )?(available |model's )?context",  # OpenAI, Anthropic, llama.cpp
    r"prompt exceeds max(imum)? length|tokens in request more than max",  # Z.ai
    r"context window exceeds limit",  # MiniMax
    r"exceeded model token limit",  # Kimi
    r"maximum (context|prompt|allowed input) length",  # vLLM, Mistral, OpenRouter, xAI
    r"(input|prompt) token count.{0,40}exceeds the (maximum|limit)",  # Gemini, Copilot
    r"(longer|greater) than the (model's )?context length",  # Together, SGLang, LM Studio
    r"reduce the length of the messages",  # Groq
    r"range of input length should be",  # DashScope
)
# A kind, its codes, and its phrases. The first match wins.
_WORDING: list[tuple[FailureKind, str, str]] = [
    (
        "quota",
        r"insufficient_(quota|balance|credits)|credit_balance|billing_error"
        r"|(spend|usage)_limit_(exceeded|reached)",
        r"insufficient (quota|balance|credits)|credit balance|api usage limits"
        r"|exceeded your current quota",
    ),
    (
        "rate_limit",  # Before an overflow, since these too speak of too many tokens, or are 413.
        r"rate_limit|too_many_requests",
        r"too many requests|tokens per (sec|min|hour|day)|too many tokens, please wait",
    ),
    (
        "context_overflow",
        r"context_length_exceeded|context_window_exceeded|exceed_context_size|request_too_large"
        r"|max_prompt_tokens_exceeded",
        "|".join(_OVERFLOW),
    ),
    ("overloaded", r"overloaded", r"(is|are|currently) overloaded"),
    (
        "bad_request",  # In a stream these have no status, and would pass for an outage.
        r"content_filter|(content|bio|cyber)_policy|policy_?violation|data_inspection_failed"
        r"|data_residency_mismatch|image_(file_)?too_(large|small)|image_parse_error"
        r"|unsupported_image|empty_image_file|failed_to_download_image|image_file_not_found",
        r"flagged (by|for|as)|requires moderation|unsafe or sensitive content"
        r"|content (filtering|management) policy",
    ),
    ("auth", r"authentication_error|permission_error|invalid_api_key", r"api key not valid"),
    ("not_found", r"model_not_found|not_found_error|deploymentnotfound", r"no such model"),
]
_STATUS: dict[int, FailureKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "timeout",
    413: "context_overflow",
    429: "rate_limit",
    503: "overloaded",
    529: "overloaded",
}


_ABOUT_REASONING = re.compile(
    r"signature|encrypted[_ ]content|`(redacted_)?thinking`|thinking.{0,3}block"
    r"|reasoning_(content|details)|(type|required) 'reasoning'|reasoning item|'rs_\w+'",
    re.IGNORECASE,
)


def blames_reasoning(failure: Failure) -> bool:
    """Whether the provider turned a request down for the reasoning in its history."""
    said = f"{failure.message} {failure.detail.get('code')}"
    return failure.kind in ("bad_request", "not_found") and bool(_ABOUT_REASONING.search(said))


def decode_error(status: int, body: bytes) -> ModelError:
    """The error in a reply whose HTTP status was not a success."""
    try:
        parsed = loads(body)
    except ModelError:
        parsed = excerpt(body)
    return classify(parsed, status)


def raise_if_error(body: Json) -> None:
    """For a body or a stream event that came with HTTP 200."""
    if body.get("error") or body.get("type") == "error":
        raise classify(body)


def classify(body: Any, status: int | None = None) -> ModelError:
    if isinstance(body, list) and body:
        body = body[0]
    found = obj(body).get("error") or body
    error = obj(found) or {"message": found}
    message = error.get("message") or error.get("detail") or found or "no reason was given"
    if not isinstance(message, str):
        message = excerpt(dumps(message).encode())
    if cause := text(obj(error.get("metadata")).get("raw")):  # A reseller quoting its supplier.
        message = f"{message}: {cause}"
    labels = (error.get("type"), error.get("code"), obj(error.get("details")).get("error_code"))
    code = status or count(error.get("status_code")) or count(error.get("code"))
    delays = (text(detail.get("retryDelay")) for detail in objects(error.get("details")))
    wait = next((seconds(delay.removesuffix("s")) for delay in delays if delay), None)
    kind = _kind(" ".join(map(text, labels)).lower(), message.lower(), code)
    # Gemini words a rate limit as a spent quota. The wait that it names gives it away.
    if wait is not None and code == 429:
        kind = "rate_limit"
    return ModelError(kind, message, status, error, wait)


def seconds(written: str) -> float | None:
    return float(written) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", written) else None


def _kind(labels: str, message: str, status: int) -> FailureKind:
    words = f"{labels} {message}"
    invalid = status in (400, 422) or (status < 400 and "invalid_" in words)
    for kind, codes, phrases in _WORDING:
        if kind == "bad_request" and status in (401, 429):  # A key or an account was "flagged".
            continue
        # A complaint about a request quotes its names, and a tool may be called get_rate_limit.
        if re.search(codes, labels if invalid else words) or re.search(phrases, message):
            return kind
    if status in _STATUS:
        return _STATUS[status]
    return "bad_request" if invalid or 400 <= status < 500 else "server"
