"""OpenAI's Responses, used without any state on the provider's side."""

from byline.llm.providers.codec import Codec
from byline.llm.providers.responses.reply import decode_reply, decode_usage
from byline.llm.providers.responses.request import SAMPLING, encode_messages, encode_request
from byline.llm.providers.responses.stream import ResponsesStream, pieces, read_piece

CODEC = Codec(
    lambda *_: "/responses",
    encode_request,
    decode_reply,
    decode_usage,
    ResponsesStream,
    pieces,
    SAMPLING,
    encode_messages=encode_messages,
    history="input",
    read_piece=read_piece,
)
