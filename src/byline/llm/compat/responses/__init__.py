"""What a client of Responses meets."""

from byline.llm.compat.errors import openai_error
from byline.llm.compat.protocol import ClientDialect
from byline.llm.compat.responses import response
from byline.llm.compat.responses.relay import RELAY
from byline.llm.compat.responses.request import accept

FACE = ClientDialect(
    "responses", accept, RELAY, response.whole, openai_error,
    response.start, response.step, response.end, response.fail, response.keep_alive,
)  # fmt: skip
