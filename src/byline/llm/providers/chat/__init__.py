"""Chat Completions, as OpenAI defined it and many other hosts speak it."""

from byline.llm.providers.chat.piece import read_piece
from byline.llm.providers.chat.reply import decode_reply, decode_usage
from byline.llm.providers.chat.request import SAMPLING, encode_messages, encode_request
from byline.llm.providers.chat.stream import ChatStream, pieces
from byline.llm.providers.codec import Codec

CODEC = Codec(
    lambda *_: "/chat/completions",
    encode_request,
    decode_reply,
    decode_usage,
    ChatStream,
    pieces,
    SAMPLING,
    encode_messages=encode_messages,
    history="messages",
    read_piece=read_piece,
)
