"""What can be counted of one exchange: its texts, and the tokens that were billed for them."""

from msgspec import Struct

from byline.core.conversation import Reasoning, Reply, Request, Text, ToolCall


class Sample(Struct, frozen=True):
    """One exchange's texts and reported usage. It holds text, so it is measured and never stored.

    `wire_samples.sample_of_bodies` makes one from a provider's JSON, and `sample_of_reply` from
    Byline's own types. A reader of an agent's log fills in the fields that it knows.
    """

    output_tokens: int = 0  # As billed, with reasoning. 0 if the provider did not say.
    text: str = ""
    calls: tuple[tuple[str, str], ...] = ()  # Each call's name, and its arguments as JSON text.
    reasoning: str = ""  # What can be read of it, be that a summary.
    reasoning_tokens: int | None = None  # None if the provider did not say.
    sealed: bool = False  # Some reasoning is encrypted, signed or only summarised.
    whole: bool = True  # False if it was cut off, or has media or the server's own tools.
    prompt_tokens: int = 0  # With the cached ones.
    prompt: tuple[str, ...] = ()  # Each message's text. Empty unless the request had only text.


def sample_of_reply(reply: Reply, request: Request | None = None) -> Sample:
    """Give `request` only as it was sent, or else its prompt is miscounted."""
    parts = reply.message.parts
    thoughts = [part for part in parts if isinstance(part, Reasoning)]
    return Sample(
        output_tokens=reply.usage.output if reply.usage else 0,
        text=reply.message.text,
        calls=tuple((call.name, call.arguments) for call in reply.message.calls),
        reasoning="".join(thought.text for thought in thoughts),
        reasoning_tokens=reply.reasoning_tokens or None,
        sealed=any(thought.form != "readable" for thought in thoughts),
        whole=reply.stop in ("end", "tool_calls")
        and all(isinstance(part, Text | Reasoning | ToolCall) for part in parts),
        prompt_tokens=reply.usage.prompt if reply.usage else 0,
        prompt=_prompt(request) if request else (),
    )


def _prompt(request: Request) -> tuple[str, ...]:
    parts = [part for message in request.messages for part in message.parts]
    if request.tools or request.output or not all(isinstance(part, Text) for part in parts):
        return ()
    return tuple(filter(None, (request.system, *(message.text for message in request.messages))))
