"""What a host's word for the end of a reply means.

Gateways pass on their suppliers' words, so one table serves every dialect.
"""

from byline.core.conversation import FailureKind, Message, ModelError, Stop
from byline.llm.providers.inline_thinking import split_thinking

PARTIAL_TEXT = "partial_text"  # In a failure's detail: the answer that came with an unknown ending.

_STOP_WORDS: dict[Stop, str] = {
    "end": """stop stop_sequence eos eos_token end end_turn complete completed finished normal
        tool_calls tool_call tool_use function_call""",
    "length": """length model_length max_tokens max_output_tokens max_completion_tokens token_limit
        model_context_window_exceeded incomplete""",
    "refusal": """refusal content_filter content_filtered sensitive safety guardrail_intervened
        error_toxic blocked blocklist recitation language prohibited_content spii image_safety
        image_prohibited_content image_recitation""",
    "paused": "pause_turn compaction queued in_progress",
}
# Another try may well go better after any of these.
_FAILURE_WORDS: dict[FailureKind, str] = {
    "server": "error failed network_error abort aborted cancelled other",
    "overloaded": "insufficient_system_resource",
    "timeout": "timeout server_timeout time_limit",
    "malformed": """schema_enforcement_failed malformed_function_call malformed_response
        unexpected_tool_call too_many_tool_calls repetition""",
}
_STOPS = {word: stop for stop, words in _STOP_WORDS.items() for word in words.split()}
_FAILURES = {word: kind for kind, words in _FAILURE_WORDS.items() for word in words.split()}


def stop_for(ending: str, message: Message) -> Stop:
    """Raises for an ending that is an error, or is unknown. A host may give none at all."""
    word = ending.lower() or "stop"
    if word == "model_context_window_exceeded" and not (message.text.strip() or message.calls):
        raise ModelError("context_overflow", f"the model stopped with {ending!r}")
    if kind := _FAILURES.get(word):
        raise ModelError(kind, f"the model stopped with {ending!r}")
    if (stop := _STOPS.get(word)) is None:
        raise _unknown(ending, message)
    # Hosts disagree on what to report after a tool call, so the calls themselves decide.
    return "tool_calls" if stop == "end" and message.calls else stop


def _unknown(ending: str, message: Message) -> ModelError:
    """A bad request is neither retried nor sent elsewhere, and the word may be a filter's."""
    detail = {
        "type": "invalid_request_error",
        "code": "unknown_finish_reason",
        PARTIAL_TEXT: split_thinking(message.text).answer,
    }
    said = f"the model stopped with {ending[:200]!r}, which Byline does not know"
    return ModelError("bad_request", f"{said}, so the answer may be incomplete", detail=detail)
