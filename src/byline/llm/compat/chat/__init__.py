"""What a client of Chat Completions meets."""

from byline.llm.compat.chat import response
from byline.llm.compat.chat.relay import RELAY
from byline.llm.compat.chat.request import accept
from byline.llm.compat.errors import openai_error
from byline.llm.compat.protocol import ClientDialect

FACE = ClientDialect(
    "chat", accept, RELAY, response.whole, openai_error,
    response.start, response.step, response.end, response.fail, response.keep_alive,
)  # fmt: skip
