"""Anthropic's Messages."""

from byline.llm.providers.codec import Codec
from byline.llm.providers.messages.reply import decode_reply, decode_usage
from byline.llm.providers.messages.request import SAMPLING, encode_messages, encode_request
from byline.llm.providers.messages.stream import MessagesStream, pieces, read_piece

CODEC = Codec(
    lambda *_: "/messages",
    encode_request,
    decode_reply,
    decode_usage,
    MessagesStream,
    pieces,
    tuple(SAMPLING),
    headers={"anthropic-version": "2023-06-01"},
    encode_messages=encode_messages,
    history="messages",
    read_piece=read_piece,
)
