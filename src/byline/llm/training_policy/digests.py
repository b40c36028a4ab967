"""Digests by which an outside client's history is matched to the calls that made it.

They are stored, so their recipes are a storage format.
"""

import hashlib
from collections.abc import Iterable, Iterator

import msgspec

from byline.core.conversation import Message, Text, ToolResult
from byline.llm.providers.wire import object_in
from byline.llm.routing.handoff import without_inline_thinking
from byline.llm.routing.reasoning import digest
from byline.llm.routing.tools import sent_name


def split_results(messages: Iterable[Message]) -> Iterator[Message]:
    """Each tool result as a message of its own, so that it can be withheld by itself."""
    for message in messages:
        if message.role == "assistant" or len(message.parts) == 1:
            yield message
            continue
        yield from (Message("user", (result,)) for result in message.results)
        if rest := tuple(part for part in message.parts if not isinstance(part, ToolResult)):
            yield Message("user", rest)


def gist(token: str, reply: Message) -> str:
    """The same however a client has spelt the reply in sending it back."""
    calls = [
        (sent_name(call.name, call.namespace), object_in(call.arguments) or call.arguments.strip())
        for call in reply.calls
    ]
    return digest([token, without_inline_thinking(reply.text).strip(), calls])


def places(subject: str, messages: Iterable[Message]) -> list[str]:
    """For each message, a digest of the conversation up to and with it."""
    so_far, found = hashlib.sha256(subject.encode()), []
    for message in messages:
        if message.role == "assistant":
            said: object = gist("", message), [call.id for call in message.calls]
        else:
            said = [part.text if isinstance(part, Text) else part for part in message.parts]
        so_far.update(msgspec.json.encode(said))
        found.append(so_far.hexdigest()[:32])
    return found


def echo(token: str, piece: str) -> str:
    return hashlib.sha256(f"{token}{piece}".encode()).hexdigest()[:16]
