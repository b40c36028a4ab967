"""The dialects as the proxy shows them to clients. Pure, like `dialects`, whose mirror this is.

A face is a package with three modules: `accept` reads a client's request, `answer` writes a reply
for it, and `relay` edits a request that goes on to a lane of the same dialect.
"""

from byline.llm.compat import chat, messages, responses
from byline.llm.compat.protocol import ClientDialect, Head
from byline.llm.compat.request_builder import Inbound

FACES: dict[str, ClientDialect] = {
    "chat": chat.FACE,
    "responses": responses.FACE,
    "messages": messages.FACE,
}

__all__ = ["FACES", "ClientDialect", "Head", "Inbound"]
