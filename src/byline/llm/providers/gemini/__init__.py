"""Google's generateContent. Lanes speak it; clients do not."""

from urllib.parse import quote

from byline.llm.providers.codec import Codec, Target
from byline.llm.providers.gemini.reply import decode_reply, decode_usage
from byline.llm.providers.gemini.request import SAMPLING, encode_messages, encode_request
from byline.llm.providers.gemini.stream import GeminiStream, pieces


def _path(target: Target, streamed: bool) -> str:
    model = quote(target.upstream.removeprefix("models/"), safe="")
    return f"/models/{model}:{'streamGenerateContent?alt=sse' if streamed else 'generateContent'}"


CODEC = Codec(
    _path,
    encode_request,
    decode_reply,
    decode_usage,
    GeminiStream,
    pieces,
    tuple(SAMPLING),
    encode_messages=encode_messages,
    history="contents",
)
