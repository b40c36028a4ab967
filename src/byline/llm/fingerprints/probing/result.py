"""What a probe found. Its JSON is both stored and public."""

from typing import Literal

from msgspec import Struct

from byline.core.conversation import Usage

Outcome = Literal[
    "named",  # The counts are consistent with one tokenizer in the table.
    "unknown",  # They are steady, and fit none.
    "mixed",  # The same words were counted differently from call to call.
    "invented",  # No tokenizer could give them.
    "no_usage",
    "inconclusive",
    "failed",  # A call was refused or failed.
]


class Sample(Struct, frozen=True):
    """One call: the made-up text that it sent, and the tokens that the lane reported."""

    kind: str
    opening: str
    phrases: tuple[str, ...]
    closing: str
    prompt: int = 0  # With the cached ones.
    cached: int = 0

    @property
    def text(self) -> str:
        return " ".join((self.opening, *self.phrases, self.closing))


class Probe(Struct, frozen=True, kw_only=True):
    """One probe of one model on one lane."""

    id: str
    time: str
    model: str  # LANE/ID
    outcome: Outcome
    sentence: str  # What it found, and what that rests on.
    tokenizers: tuple[str, ...] = ()  # One if `outcome` is "named", and up to two if "mixed".
    families: tuple[str, ...] = ()  # The makers that are known to use them.
    template_tokens: int | None = None  # What the lane adds to a message, if it is "named".
    disagrees: bool = False  # With the maker that the model's name claims.
    changed: bool = False  # Since the probe `compared_with`.
    compared_with: str | None = None
    finding: bool = False  # It disagrees or has changed, or is mixed or invented.
    schedule: str | None = None
    samples: tuple[Sample, ...] = ()
    receipts: tuple[str, ...] = ()
    usage: Usage = Usage()
    cost: float | None = None  # US dollars
