"""What a client of Chat Completions meets."""

from byline.llm.compat.chat import response as answer
from byline.llm.compat.chat.relay import RELAY
from byline.llm.compat.chat.request import accept
from byline.llm.compat.errors import openai_error
from byline.llm.compat.protocol import Face

FACE = Face(
    "chat", accept, RELAY, answer.whole, openai_error,
    answer.start, answer.step, answer.end, answer.fail, answer.keep_alive,
)  # fmt: skip
