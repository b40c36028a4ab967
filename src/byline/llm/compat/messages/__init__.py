"""What a client of Messages meets."""

from byline.llm.compat.errors import anthropic_error
from byline.llm.compat.messages import response as answer
from byline.llm.compat.messages.relay import RELAY
from byline.llm.compat.messages.request import accept
from byline.llm.compat.protocol import Face

FACE = Face(
    "messages", accept, RELAY, answer.whole, anthropic_error,
    answer.start, answer.step, answer.end, answer.fail, answer.keep_alive,
)  # fmt: skip
