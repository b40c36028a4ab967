"""Chat Completions, as the proxy serves it to clients."""

from byline.llm.compat.chat import response
from byline.llm.compat.chat.relay import RELAY
from byline.llm.compat.chat.request import decode_request
from byline.llm.compat.errors import openai_error
from byline.llm.compat.protocol import ClientDialect

DIALECT = ClientDialect(
    "chat", decode_request, RELAY, response.whole, openai_error,
    response.start, response.step, response.end, response.fail, response.keep_alive,
)  # fmt: skip
