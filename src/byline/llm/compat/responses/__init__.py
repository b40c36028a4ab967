"""OpenAI's Responses, as the proxy serves it to clients."""

from byline.llm.compat.errors import openai_error
from byline.llm.compat.protocol import ClientDialect
from byline.llm.compat.responses import response
from byline.llm.compat.responses.relay import RELAY
from byline.llm.compat.responses.request import decode_request

DIALECT = ClientDialect(
    "responses", decode_request, RELAY, response.whole, openai_error,
    response.start, response.step, response.end, response.fail, response.keep_alive,
)  # fmt: skip
