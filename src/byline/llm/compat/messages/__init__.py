"""Anthropic's Messages, as the proxy serves it to clients."""

from byline.llm.compat.errors import anthropic_error
from byline.llm.compat.messages import response
from byline.llm.compat.messages.relay import RELAY
from byline.llm.compat.messages.request import decode_request
from byline.llm.compat.protocol import ClientDialect

DIALECT = ClientDialect(
    "messages", decode_request, RELAY, response.whole, anthropic_error,
    response.start, response.step, response.end, response.fail, response.keep_alive,
)  # fmt: skip
