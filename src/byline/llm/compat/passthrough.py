"""A reply in the client's own dialect, which passes through as it came."""

import msgspec

from byline.core.conversation import Delta, Reply
from byline.core.conversation.events import is_content
from byline.llm.compat.chat import response as chat
from byline.llm.compat.chat.repair import ReplyRepairer
from byline.llm.compat.protocol import StreamStart
from byline.llm.compat.request_builder import ClientRequest
from byline.llm.providers import ReplyReader
from byline.llm.providers.sse import SseEvent
from byline.llm.providers.wire import Json, obj, objects, text

_MOST_HELD = 2**20


class Passthrough:
    """Forwards a reply in the client's own dialect, with as few repairs as it can."""

    def __init__(self, opening: StreamStart, inbound: ClientRequest, reader: ReplyReader) -> None:
        self.committed = False
        self._opening, self._inbound, self._reader = opening, inbound, reader
        self._frames = opening.frames
        self._held = bytearray()
        self._tail: list[tuple[Json, bytes | None]] = []
        # The first event of a Responses stream, which a keep-alive may have to replace.
        self._created, self._id = b"", ""
        self._usage_seen = False
        self._repairer = None
        if opening.dialect.name == "chat":
            taken = {
                call.id for place in inbound.spans for call in inbound.request.messages[place].calls
            }
            self._repairer = ReplyRepairer(opening.head.handle, taken)
        if inbound.request.stream:
            reader.tap = self._take

    def feed(self, deltas: list[Delta]) -> bytes:
        ready = self.committed or any(map(is_content, deltas)) or len(self._held) > _MOST_HELD
        return self._release() if ready else b""

    def conclude(self, reply: Reply) -> tuple[list[str], list[str]]:
        issued = [call.id for call in reply.message.calls]
        if self._repairer is None:
            return issued, []
        if not self._reader.streamed:
            self._repairer.repair(self._reader.body)
        renamed = sum(own != given for own, given in zip(issued, self._repairer.ids, strict=False))
        changes = [f"gave the client a unique id for a tool call ({renamed})"] if renamed else []
        return self._repairer.ids, changes

    def finish(self, reply: Reply) -> bytes:
        if not self._inbound.request.stream:
            return msgspec.json.encode(self._reader.body)
        last = self._release() + b"".join(self._frame(*held) for held in self._tail)
        if (
            self._repairer and reply.usage and not self._usage_seen
        ):  # It came where no client looks.
            last += self._frames.own(chat.usage_chunk(self._opening.head, reply))
        return last + self._frames.done

    def _take(self, event: SseEvent, payload: Json) -> None:
        data: bytes | None = event.data
        if self._repairer:
            if payload.get("usage"):
                self._usage_seen = True
                if not payload.get("choices") and not chat.wants_usage(self._inbound.body):
                    return  # It was asked for on the receipt's behalf, and has no choices[0].
            data = None if self._repairer.repair(payload) else data
        if self._reader.complete:
            self._tail.append((payload, data))
        elif not self.committed and (response := obj(payload.get("response"))):
            self._created += self._frames.passed(payload, data)
            self._id = text(response.get("id"))
        else:
            self._held += self._frame(payload, data)

    def _frame(self, payload: Json, data: bytes | None) -> bytes:
        repaired = (response := obj(payload.get("response"))) and self._repair_response(response)
        return self._frames.passed(payload, None if repaired else data)

    def _repair_response(self, response: Json) -> bool:
        repaired = {}
        gathered = self._reader.body.get("output", ()) if self._reader.complete else ()
        if len(objects(response.get("output"))) < len(gathered):
            repaired["output"] = gathered  # Codex's last event lists no output.
        if own_id := self._opening.own_id:
            repaired["id"] = own_id  # OpenAI's SDK wants the id that the stream began with.
        response |= repaired
        return bool(repaired)

    def _release(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        if not self.committed:
            self.committed = True
            held = self._opening.instead(self._created, self._id) + held
        return held
