from byline.core.conversation import (
    ModelError,
    Native,
    Opaque,
    Part,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    Usage,
)
from byline.llm.providers import wire
from byline.llm.providers.endings import stop_for
from byline.llm.providers.wire import Json, count, obj, objects, text

SIGNATURE = "thoughtSignature"


def decode_reply(body: Json, issuer: str) -> Reply:
    candidate = next(iter(objects(body.get("candidates"))), {})
    if not candidate and not is_blocked(body):
        raise ModelError("malformed", "the reply has no candidates")
    parts = objects(obj(candidate.get("content")).get("parts"))
    message = wire.assistant(filter(None, (decode_part(part, issuer) for part in parts)))
    finish = text(candidate.get("finishReason")) if candidate else "blocked"
    if finish == "UNEXPECTED_TOOL_CALL" and message.calls:
        finish = "STOP"  # The call is whole, and the caller can tell the model what is wrong.
    thought = count(obj(body.get("usageMetadata")).get("thoughtsTokenCount"))
    reported = text(body.get("modelVersion")) or None
    return Reply(message, stop_for(finish, message), decode_usage(body), reported, thought)


def is_blocked(body: Json) -> bool:
    return bool(obj(body.get("promptFeedback")).get("blockReason"))


def decode_usage(body: Json) -> Usage | None:
    if not (usage := obj(body.get("usageMetadata"))):
        return None
    return wire.inclusive_usage(
        count(usage.get("promptTokenCount")) + count(usage.get("toolUsePromptTokenCount")),
        count(usage.get("cachedContentTokenCount")),
        0,
        count(usage.get("candidatesTokenCount")) + count(usage.get("thoughtsTokenCount")),
    )


def decode_part(part: Json, issuer: str) -> Part | None:
    signed = {SIGNATURE: part[SIGNATURE]} if part.get(SIGNATURE) else {}
    if call := obj(part.get("functionCall")):
        own_id = text(call.get("id"))
        native = Native(issuer, signed | ({"id": own_id} if own_id else {}))
        return ToolCall(own_id, text(call.get("name")), wire.arguments(call.get("args")), native)
    if "text" not in part and (
        others := [key for key in part if key not in ("thought", SIGNATURE)]
    ):
        return Opaque(others[0], Native(issuer, part))
    said = text(part.get("text"))
    if part.get("thought"):
        return Reasoning("signed" if signed else "readable", said, Native(issuer, part))
    return Text(said, Native(issuer, signed)) if said or signed else None
