"""The API dialects that the proxy serves to clients. Pure, and the mirror image of `providers`.

Each is a package: `request` decodes a client's request, `response` encodes a reply for it, and
`relay` edits a request that goes on to a lane of the same dialect.
"""

from byline.llm.compat import chat, messages, responses
from byline.llm.compat.protocol import ClientDialect, ReplyHead
from byline.llm.compat.request_builder import ClientRequest

CLIENT_DIALECTS: dict[str, ClientDialect] = {
    "chat": chat.DIALECT,
    "responses": responses.DIALECT,
    "messages": messages.DIALECT,
}

__all__ = ["CLIENT_DIALECTS", "ClientDialect", "ClientRequest", "ReplyHead"]
