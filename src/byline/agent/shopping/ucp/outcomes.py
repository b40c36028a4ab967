"""What a reply settles: done, refused, or not known. In doubt, it is not known."""

from byline.agent.shopping.ucp import replies
from byline.agent.shopping.ucp.errors import Rejected, ReplyLost, StoreError
from byline.agent.shopping.ucp.fields import Json, part, parts, text, web_address
from byline.core.text import visible

_LONGEST_QUOTE = 300
# JSON-RPC's codes for a request that was never run, and UCP's for a profile that was not accepted.
_NOT_RUN = (-32700, -32600, -32601, -32602, -32001)
_PROFILE_CODES = (
    "invalid_profile_url",
    "profile_unreachable",
    "profile_malformed",
    "key_not_found",
    "signature_invalid",
)


def rest_result(store: str, status: int, body: Json, is_payment: bool) -> Json:
    if status >= 300:
        raise _failure(store, status, body, _is_refusal(status, is_payment))
    if part(body, "ucp").get("status") == "error" and not body.get("id"):
        raise _failure(store, status, body, is_refusal=True)
    if not body:
        raise ReplyLost(f"The reply of {store} is not UCP's JSON.")
    return body


def rpc_failure(store: str, status: int, error: Json, is_payment: bool) -> StoreError:
    body = {"message": text(error, "message")} | part(error, "data")
    if status >= 300:
        return _failure(store, status, body, _is_refusal(status, is_payment))
    return _failure(store, status, body, error.get("code") in _NOT_RUN or not is_payment)


def _is_refusal(status: int, is_payment: bool) -> bool:
    # A conflict may mean that an earlier try went through.
    return 400 <= status < 500 and status != 408 and not (is_payment and status == 409)


def _failure(store: str, status: int, body: Json, is_refusal: bool) -> StoreError:
    said = replies.messages(body)
    errors = [it for it in parts(body, "messages") if it.get("type") == "error"]
    detail = part(body, "detail")  # FastAPI's, which the official sample uses.
    sources = [*errors, *parts(body, "errors"), *parts(detail, "errors"), *parts(body, "detail")]
    sources += [part(body, "error"), body]
    code = next((found for it in sources if (found := text(it, "code"))), "")[:_LONGEST_QUOTE]
    keys = ("content", "message", "msg", "detail", "error")
    reason = next((found for it in sources for key in keys if (found := text(it, key))), code)
    shown = f" (status {status})" if status >= 300 else ""
    quote = f' It says: "{visible(reason[:_LONGEST_QUOTE])}"' if reason else ""
    if not is_refusal:
        return ReplyLost(f"{store} gave an answer that settles nothing{shown}.{quote}")
    advice = ""
    if code in _PROFILE_CODES:
        advice = " Check the hosted agent profile."
    elif status == 401:
        advice = " It may need an API key, or a new one."
    message = f"{store} refused{shown}.{advice}{quote}"
    return Rejected(message, code, status, said, web_address(body, "continue_url"))
