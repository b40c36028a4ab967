"""Refusing a message that a model cannot hold, so that it is never sent."""

from byline.core.conversation import Failure, Request
from byline.llm.routing.names import Choice
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.size import ASSUMED_CONTEXT, BYTES_PER_TOKEN, oversized

_FOR_A_CLIENT = "Send less, or use a model with a larger context."
_FOR_THE_AGENT = (
    "Your next message goes on without it. To send it to a model with a larger context, choose "
    "that model and continue the turn (/continue, or `byline run --continue --model NAME`)."
)


def too_long(request: Request, choice: Choice, origin: CallOrigin) -> Failure | None:
    context = choice.model.context
    if (size := oversized(request.messages, context)) is None:
        return None
    if context:
        limit = f"{choice.name} holds {context:,}"
    else:
        limit = (
            f"{choice.name} is taken to hold {ASSUMED_CONTEXT:,} at most, since it has no "
            "`context` in config.toml"
        )
    tokens = round(size / BYTES_PER_TOKEN)
    advice = _FOR_A_CLIENT if origin.token else _FOR_THE_AGENT
    return Failure(
        "context_overflow",
        f"A message of {size:,} bytes is too long, and was not sent: it is about {tokens:,} "
        f"tokens, and {limit}. {advice}",
    )
