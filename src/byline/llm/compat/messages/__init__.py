"""What a client of Messages meets."""

from byline.llm.compat.errors import anthropic_error
from byline.llm.compat.messages import response
from byline.llm.compat.messages.relay import RELAY
from byline.llm.compat.messages.request import accept
from byline.llm.compat.protocol import ClientDialect

FACE = ClientDialect(
    "messages", accept, RELAY, response.whole, anthropic_error,
    response.start, response.step, response.end, response.fail, response.keep_alive,
)  # fmt: skip
