"""Push notifications through a topic of an ntfy server."""

from base64 import b64encode

from byline.interfaces.channels.adapter import AdapterContext, Outgoing
from byline.interfaces.channels.http import Server
from byline.interfaces.channels.text import shortened

_LONGEST_BODY = 4000  # Bytes. From 4,096 the server makes it an attachment, or refuses it.
_LONGEST_TITLE = 200
_TAGS = {"failure": "warning", "approval": "question"}  # Its apps show these as emoji.


class Ntfy:
    """A `Sender`."""

    def __init__(self, context: AdapterContext) -> None:
        self._secrets = context.secrets
        self._server = Server(context.link, context.secrets.url)

    async def send(self, message: Outgoing) -> str:
        headers = {
            "content-type": "text/plain; charset=utf-8",
            "title": _encoded(" ".join(message.title.split())[:_LONGEST_TITLE]),
            "tags": _TAGS.get(message.kind),
            "priority": "high" if message.kind == "approval" else None,
            "click": message.link,
            "authorization": self._secrets.token and f"Bearer {self._secrets.token}",
        }
        reply = await self._server.request(
            "POST",
            self._secrets.url,
            headers={name: value for name, value in headers.items() if value},
            content=shortened(message.text, _LONGEST_BODY).encode(),
        )
        reply.check()
        return message.id

    async def aclose(self) -> None:
        await self._server.aclose()


def _encoded(title: str) -> str:
    """As RFC 2047 has it, unless it can stand in a header as it is."""
    if title.isascii() and title.isprintable() and "=?" not in title:
        return title
    return f"=?UTF-8?B?{b64encode(title.encode()).decode()}?="
