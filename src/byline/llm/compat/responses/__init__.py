"""What a client of Responses meets."""

from byline.llm.compat.errors import openai_error
from byline.llm.compat.protocol import Face
from byline.llm.compat.responses import response as answer
from byline.llm.compat.responses.relay import RELAY
from byline.llm.compat.responses.request import accept

FACE = Face(
    "responses", accept, RELAY, answer.whole, openai_error,
    answer.start, answer.step, answer.end, answer.fail, answer.keep_alive,
)  # fmt: skip
