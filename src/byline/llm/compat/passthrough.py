"""A reply in the client's own dialect, which passes through as it came."""

import msgspec

from byline.core.conversation import Delta, Reply
from byline.core.conversation.events import is_content
from byline.llm.compat.blocks import call_id
from byline.llm.compat.chat import repair as chat_repair
from byline.llm.compat.chat import response as chat
from byline.llm.compat.chat.repair import ReplyRepairer
from byline.llm.compat.messages import repair as messages_repair
from byline.llm.compat.protocol import StreamStart
from byline.llm.compat.remainder import Remainder
from byline.llm.compat.request_builder import ClientRequest
from byline.llm.compat.responses import repair as responses_repair
from byline.llm.providers import ReplyReader
from byline.llm.providers.sse import SseEvent
from byline.llm.providers.wire import Json, loads, obj, objects, text

_MOST_HELD = 2**20
_REPAIR_EVENTS = {
    "chat": chat_repair.repair_events,
    "messages": messages_repair.repair_events,
    "responses": responses_repair.repair_events,
}
_REPAIR_ENDING = {"chat": chat_repair.repair_ending, "messages": messages_repair.repair_ending}


class Passthrough:
    """Forwards a reply in the client's own dialect, with as few repairs as it can."""

    def __init__(self, opening: StreamStart, inbound: ClientRequest, reader: ReplyReader) -> None:
        self.committed = False
        self._opening, self._inbound, self._reader = opening, inbound, reader
        self._frames = opening.frames
        self._held = bytearray()
        # Events that wait for the finished reply, or until it is clear that they need no repair.
        self._tail: list[tuple[Json, bytes | None]] = []
        self._tail_deltas: list[Delta] = []
        self._sent: list[Delta] = []  # What the events before those said.
        self._ids: list[str] = []
        # The first event of a Responses stream, which a keep-alive may have to replace.
        self._created, self._id = b"", ""
        self._usage_seen = False
        self._went_as_it_came = False  # The latest event.
        self._repairer = None
        if opening.dialect.name == "chat":
            self._repairer = ReplyRepairer(opening.head.handle, inbound.request.messages)
        if inbound.request.stream:
            reader.tap = self._take

    def feed(self, deltas: list[Delta]) -> bytes:
        ready = self.committed or any(map(is_content, deltas)) or len(self._held) > _MOST_HELD
        return self._release() if ready else b""

    def conclude(self, reply: Reply) -> tuple[list[str], list[str]]:
        if self._repairer and not self._reader.streamed:
            self._repairer.repair(self._reader.body)
        calls, changes = reply.message.calls, []
        issued = [call.id for call in calls if call.native]
        given = self._repairer.ids if self._repairer else issued
        if renamed := sum(own != new for own, new in zip(issued, given, strict=False)):
            changes.append(f"gave the client a unique id for a tool call ({renamed})")
        left, handle = iter(given), self._opening.head.handle
        self._ids = [
            next(left, call.id) if call.native else call_id(handle, len(calls) + place)
            for place, call in enumerate(calls)
        ]
        if self._repair_ending(reply):
            changes.append("gave the client its dialect's word for how the reply ended")
        return self._ids, changes

    def finish(self, reply: Reply) -> bytes:
        if not self._inbound.request.stream:
            return msgspec.json.encode(self._reader.body)
        last = self._release()
        last += self._repaired_tail(reply) if self._reader.repair.changes else self._take_tail()
        if (
            self._repairer and reply.usage and not self._usage_seen
        ):  # It came where no client looks.
            last += self._frames.own(chat.usage_chunk(self._opening.head, reply))
        return last + self._frames.done

    def _take(self, events: list[SseEvent], payload: Json, deltas: list[Delta]) -> None:
        if len(events) == 1:
            self._take_one(events[0].data, payload, deltas)
        elif self._went_as_it_came:  # So will these, which are like it.
            if self._repairer:
                self._repairer.repair(payload)  # It follows each call's arguments.
            self._sent += deltas
            self._held += self._frames.passed_run(payload, [event.data for event in events])
        else:
            for event in events:
                self._take_one(event.data, loads(event.data), deltas)
                deltas = []

    def _take_one(self, data: bytes | None, payload: Json, deltas: list[Delta]) -> None:
        self._went_as_it_came = False
        if self._repairer:
            if payload.get("usage"):
                self._usage_seen = True
                if not payload.get("choices") and not chat.wants_usage(self._inbound.body):
                    return  # It was asked for on the receipt's behalf, and has no choices[0].
            data = None if self._repairer.repair(payload) else data
        reader = self._reader
        if reader.complete or reader.repair.holding or payload.get("type") == "message_delta":
            self._tail.append((payload, data))
            self._tail_deltas += deltas
        elif not self.committed and (response := obj(payload.get("response"))):
            self._created += self._frames.passed(payload, data)
            self._id = text(response.get("id"))
        else:
            if self._tail:
                self._held += self._take_tail()
            self._sent += deltas
            self._held += self._frame(payload, data)
            self._went_as_it_came = data is not None

    def _take_tail(self) -> bytes:
        tail = self._tail
        self._sent += self._tail_deltas
        self._tail, self._tail_deltas = [], []
        return b"".join(self._frame(*held) for held in tail)

    def _repaired_tail(self, reply: Reply) -> bytes:
        opening, held = self._opening, [payload for payload, _ in self._tail]
        for payload in held:
            if response := obj(payload.get("response")):
                self._repair_response(response)
        rest = Remainder(reply, self._sent, self._ids)
        events = _REPAIR_EVENTS[opening.dialect.name](held, rest, opening.head, self._reader.body)
        return b"".join(map(self._frames.repaired, events))

    def _repair_ending(self, reply: Reply) -> bool:
        if not (repair := _REPAIR_ENDING.get(self._opening.dialect.name)):
            return False
        if not self._reader.streamed:
            return repair(self._reader.body, reply)
        repaired = False
        for place, (payload, _) in enumerate(self._tail):
            if repair(payload, reply):
                self._tail[place], repaired = (payload, None), True
        return repaired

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
