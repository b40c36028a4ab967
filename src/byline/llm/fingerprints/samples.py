"""What can be counted of one exchange: its texts, and the tokens that were billed for them."""

from msgspec import Struct


class Sample(Struct, frozen=True):
    """One exchange's texts and reported usage. It holds text, so it is measured and never stored.

    `wire_samples.sample_of_bodies` makes one from a provider's JSON. A reader of an agent's log
    fills in the fields that it knows.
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

    @property
    def characters(self) -> int:
        calls = (piece for call in self.calls for piece in call)
        return sum(map(len, (self.text, self.reasoning, *calls, *self.prompt)))
