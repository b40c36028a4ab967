"""From a failed call to its likely cause, and the command or setting that mends it. No I/O."""

import json
import re
import shlex

from byline.core.config import Settings
from byline.core.conversation import Failure, FailureKind, Receipt
from byline.core.errors import did_you_mean
from byline.evals.live.report import CallError, Remedy
from byline.llm.routing import Choice, known_models

REPORT_IT = "If that does not help, put this report in a bug report."

# After one of these, no later call would fare better.
_FATAL: set[FailureKind] = {
    "auth", "not_found", "quota", "rate_limit", "unreachable", "timeout", "unavailable",
    "forbidden", "killed", "budget", "throttled",
}  # fmt: skip
# Hosts refuse a single feature with these too, as OpenRouter does with a 404 for images.
_REFUSALS: set[FailureKind] = {"bad_request", "not_found", "auth", "unsupported", "server"}
_FEATURE_WORDS = {
    "stream": r"stream",
    "tools": r"\btool|function.call|jinja",
    "image": r"image|vision|multi-?modal|mmproj",
}
_PROXY_PREFIX = re.compile(r"\S+ failed(?: \(HTTP (\d+)\))?: ")


def call_error(failure: Failure) -> CallError:
    """The provider's own words, without the proxy's advice, where the failure still has them."""
    detail = failure.detail
    said = detail.get("message") or detail.get("detail")
    if not isinstance(said, str):
        return CallError(failure.kind, failure.status, _without_prefix(failure.message))
    if isinstance(metadata := detail.get("metadata"), dict) and metadata.get("raw"):
        said += f": {metadata['raw']}"  # A reseller quoting its supplier.
    if isinstance(code := detail.get("code"), str) and code:
        said += f" ({code})"
    return CallError(failure.kind, failure.status, said)


def recorded_error(receipt: Receipt) -> CallError | None:
    if not receipt.error:
        return None
    prefix = _PROXY_PREFIX.match(receipt.error)
    status = int(prefix[1]) if prefix and prefix[1] else None
    return CallError(receipt.error_kind, status, _without_prefix(receipt.error))


def _without_prefix(message: str) -> str:
    prefix = _PROXY_PREFIX.match(message)
    return message[prefix.end() :] if prefix else message


def is_fatal(check: str, error: CallError) -> bool:
    """Whether the remaining checks would fail for the same cause."""
    if check == "text":  # The plainest request there is, unless the host takes only streams.
        return not refuses("stream", error)
    return error.kind in _FATAL and not refuses(check, error)


def refuses(feature: str, error: CallError) -> bool:
    words = _FEATURE_WORDS.get(feature)
    return bool(words and error.kind in _REFUSALS and re.search(words, error.message, re.I))


def lane_config(choice: Choice, *lines: str) -> tuple[str, ...]:
    return _table("lanes", choice.lane_name), *lines


def model_config(choice: Choice, *lines: str) -> tuple[str, ...]:
    return _table("models", choice.name), *lines


def stop_streaming(choice: Choice, cause: str) -> Remedy:
    if choice.lane.host.always_streams:
        return Remedy(f"{cause} This lane only streams, so check any web proxy on the way to it.")
    return Remedy(
        f"{cause} To have whole replies instead:", config=lane_config(choice, "stream = false")
    )


def stop_images(choice: Choice, cause: str) -> Remedy:
    advice = f"{cause} To have Byline leave images out, and say so:"
    return Remedy(advice, config=model_config(choice, "images = false"))


def enable_tools(choice: Choice) -> Remedy:
    if choice.lane.kind == "local":
        if choice.model.tools in ("schema", "guided"):
            return Remedy("The call itself worked, but a model this small often misses a tool.")
        advice = "The model's own tool calls are not dependable. To hold it to a schema:"
        return Remedy(advice, config=model_config(choice, 'tools = "schema"'))
    advice = "The agent cannot work without tools. Choose a model that has them."
    if choice.lane.host.open_ended:
        advice += (
            " Or turn them on in the server: --jinja for llama.cpp, and "
            "--enable-auto-tool-choice with --tool-call-parser for vLLM."
        )
    return Remedy(advice)


def diagnose(
    check: str, error: CallError, choice: Choice, settings: Settings
) -> tuple[str, Remedy]:
    """What went wrong in a few words, and its remedy."""
    return (
        _stopped_by_byline(error, choice)
        or _by_wording(check, error, choice)
        or _by_kind(error, choice, settings)
        or _by_check(check, error, choice)
    )


def _stopped_by_byline(error: CallError, choice: Choice) -> tuple[str, Remedy] | None:
    match error.kind:
        case "killed":
            return "a kill switch covers it", Remedy("See which switches are on:", "byline kill")
        case "budget" | "throttled":
            advice = (
                "Wait, or change [budget] in config.toml. Under a limit on money, a model also "
                "needs a price. See what was spent:"
            )
            return "your budget does not allow the call", Remedy(advice, "byline usage")
        case "unavailable" if "has no key" in error.message:
            advice = "A key in the daemon's environment alone is not seen here. Store one:"
            return "the lane has no key", Remedy(advice, _set_key(choice))
        case "unavailable" | "forbidden":
            advice = "The cause is on Byline's side. Check this machine and your settings:"
            return "Byline could not make the call", Remedy(advice, "byline doctor")
    return None


def _by_wording(check: str, error: CallError, choice: Choice) -> tuple[str, Remedy] | None:
    said = error.message.lower()
    if error.kind not in _REFUSALS:
        return None
    if re.search(r"workspace[-_ ]id", said):
        return "the provider wants a workspace's id", Remedy(
            "A key that spans workspaces must name one that it may use. Copy its id from the "
            "provider's console:",
            config=lane_config(choice, 'headers = { anthropic-workspace-id = "WORKSPACE_ID" }'),
        )
    if check == "text" and refuses("stream", error):
        return "the host answers only with a stream", Remedy(
            "The agent streams, unless the lane has stream = false. Other clients must stream too."
        )
    if refuses(check, error):
        return _by_check(check, error, choice)
    if re.search(r"must be verified|verify (your )?organi[sz]ation", said):
        advice = "Verify your organisation in the provider's console, or choose another model."
        return "the account is not verified for this model", Remedy(advice)
    if error.kind != "bad_request":
        return None
    if re.search(r"max_?(output_?|completion_?)?tokens", said):
        advice = "The model's limit may be lower than Byline takes it to be. Give the real one:"
        return "the output limit was refused", Remedy(
            advice, config=model_config(choice, "max_output = TOKENS")
        )
    if check == "text" and re.search(r"reasoning|thinking|effort", said):
        advice = (
            "The model does not reason in the way that Byline asked. Name its way: none, readable, "
            "budget, adaptive or encrypted. If you gave it an effort, try without."
        )
        return "the reasoning options were refused", Remedy(
            advice, config=model_config(choice, 'reasoning = "none"')
        )
    return None


def _by_kind(error: CallError, choice: Choice, settings: Settings) -> tuple[str, Remedy] | None:
    status, said = error.http_status or 0, error.message.lower()
    names_model = re.search(r"model|deployment", said)
    match error.kind:
        case "auth" if choice.lane.login:
            return "the login was refused", Remedy("Sign in again:", "codex login")
        case "auth" if status == 403:
            advice = (
                "The key may lack access to this model, or the provider may not serve your region. "
                "Check both in its console, or store another key:"
            )
            return "access was denied", Remedy(advice, _set_key(choice))
        case "auth":
            advice = "It may be mistyped, revoked or another provider's. Store a new one:"
            return "the key was refused", Remedy(advice, _set_key(choice))
        case "quota":
            advice = "Add credit or raise the limit in the provider's console, or wait for a reset."
            return "the account has no credit or quota left", Remedy(advice)
        case "rate_limit":
            advice = "Wait a minute and run this again. A new account's limits can be very low."
            return "the provider's rate limit was reached", Remedy(advice)
        case "not_found" if names_model:
            return "the provider does not know this model", _model_name(choice, settings)
        case "bad_request" if re.search(r"(invalid|unknown|not a valid) model|model not", said):
            return "the provider does not know this model", _model_name(choice, settings)
        case "unreachable":
            return "the address cannot be reached", _address(
                choice, "Check that the server is running, your network and HTTPS_PROXY."
            )
        case "not_found":
            return "there is no such API at the address", _address(choice, "")
        case "bad_request" if 300 <= status < 400 or status == 405:
            return "there is no such API at the address", _address(choice, "")
        case "timeout":
            return "no reply came in time", Remedy(
                "The host is slow or stuck. To wait longer:",
                config=lane_config(choice, "timeouts = { first_byte = 1200, silence = 1200 }"),
            )
        case "context_overflow":
            advice = "The model's window is smaller than Byline takes it to be. Give the real one:"
            return "the prompt was too long", Remedy(
                advice, config=model_config(choice, "context = TOKENS")
            )
        case "overloaded" | "server":
            advice = f"The trouble is the provider's. Run this again later. {REPORT_IT}"
            return "the provider failed to answer", Remedy(advice)
    return None


def _by_check(check: str, error: CallError, choice: Choice) -> tuple[str, Remedy]:
    if error.kind == "cut":
        cause = "The host, or a gateway on the way, closed the connection early."
        if check == "stream":
            return "the stream was cut off", stop_streaming(choice, cause)
        return "the reply was cut off", Remedy(f"{cause} Run this again. {REPORT_IT}")
    if check == "stream":
        what = "could not be read" if error.kind == "malformed" else "was refused"
        cause = "This host or account does not stream in the usual way."
        return f"the stream {what}", stop_streaming(choice, cause)
    if error.kind == "malformed":
        return "the reply is not in the lane's dialect", _address(choice, "")
    if check == "image":
        return "the image was refused", stop_images(choice, "The model takes no images here.")
    if check == "tools":
        return "a request with tools was refused", enable_tools(choice)
    advice = f"Check that the host speaks the dialect of a {choice.lane.kind} lane. {REPORT_IT}"
    return "the request was refused", Remedy(advice)


def _model_name(choice: Choice, settings: Settings) -> Remedy:
    lane = f"{choice.lane_name}/"
    others = [it for it in known_models(settings) if it.startswith(lane) and it != choice.name]
    advice = f"The id is mistyped, or your account lacks it.{did_you_mean(choice.id, others)}"
    if choice.lane.kind == "ollama":
        return Remedy(f"{advice} To fetch it:", f"ollama pull {shlex.quote(choice.upstream)}")
    if others and choice.lane.kind != "azure":
        return Remedy(f"{advice} List the models that Byline knows:", "byline models --all")
    return Remedy(
        f"{advice} If the host has its own name for it, such as a deployment's:",
        config=model_config(choice, 'upstream = "NAME"'),
    )


def _address(choice: Choice, first: str) -> Remedy:
    if not choice.lane.base_url:
        return Remedy(first or f"Check the model's id, and any web proxy on the way. {REPORT_IT}")
    example = f'base_url = "https://HOST{choice.lane.host.version_path}"'
    advice = f"{first} The lane's base_url or its kind ({choice.lane.kind}) may be wrong:"
    return Remedy(advice.strip(), config=lane_config(choice, example))


def _set_key(choice: Choice) -> str:
    return f"byline keys set {choice.lane_name}"


def _table(group: str, name: str) -> str:
    is_bare = re.fullmatch(r"[A-Za-z0-9_-]+", name)
    return f"[{group}.{name if is_bare else json.dumps(name)}]"
