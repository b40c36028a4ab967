"""What agents' logs have in common: a response is a run of records that the model wrote."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from byline.audit.databases import parsed
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, obj, objects, text

_RANDOM = re.compile(r"[A-Za-z0-9]{20}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CALLS = ("toolRequest", "tool", "tool-call")
_LARGEST_SIDECAR = 2**24


class Transcript:
    """Gathers one session's responses. Iterate over it when the session has been read."""

    def __init__(self, session: Any, parent: Any = None, latest_model: Any = None) -> None:
        """`latest_model` is for a log that keeps only the model that was chosen last."""
        self.session, self.parent, self.latest_model = label(session), label(parent), latest_model
        self.subagent = False  # For one whose parent is not named.
        self._responses: list[Response] = []
        self._is_open = False

    def add(self, line: int, model: Any = None, time: Any = None, id: Any = None) -> Response:
        """The response that is under way, or else a new one."""
        claims = claiming(model)
        if not self._is_open or (claims and self._responses[-1].claims not in ((), claims)):
            self._responses.append(Response(line, None, None, (), Marks()))
        self._is_open = True
        response = self._responses[-1]
        response.claims = response.claims or claims
        response.time, response.id = response.time or time, response.id or label(id)
        return response

    def end(self) -> None:
        self._is_open = False

    def __iter__(self) -> Iterator[Response]:
        for response in self._responses:
            response.session, response.parent = self.session, self.parent
            response.subagent = self.subagent or bool(self.parent)
            if not response.claims and self.latest_model:
                response.claims, response.claim_is_latest = claiming(self.latest_model), True
            # A fork's copy keeps the provider's ids, even where it gets an id of its own.
            # Those of calls come first, since a gateway may give all its replies one id.
            ids = (*response.marks.call_ids, *response.marks.ids, response.id or "")
            shared = next(
                (each for each in ids if _RANDOM.search(each) or _UUID.search(each)), None
            )
            if shared and response.key is None:
                response.key = hash(shared)
            response.repeats = response.key is not None
            yield response


def take_message(marks: Marks, message: Json) -> None:
    """A message with blocks or with Chat Completions' fields, under agents' names for them."""
    marks.take_parts({**message, "id": None, "content": None, "metadata": None})
    marks.take_parts(message.get("toolCalls"), "tool_calls")
    for block in objects(message.get("content")):
        take_block(marks, block)


def take_block(marks: Marks, block: Json) -> None:
    kind = text(block.get("type"))
    if kind in _CALLS:
        take_call(marks, block.get("toolCallId") or block.get("id"))
    elif kind == "think":
        marks.take_parts({"thinking": block.get("think"), "signature": block.get("encrypted")})
    elif kind == "redactedThinking":
        marks.take_parts({**block, "type": "redacted_thinking"})
    else:
        marks.take_parts(block)
    marks.take_parts(block.get("providerMetadata"))


def take_call(marks: Marks, written: Any) -> None:
    """VS Code appends a number to an id, and Cursor the item's id on a second line."""
    if call := text(written).partition("__vscode-")[0].replace("\n", "|"):
        marks.take_call_id(call)


def take_id(marks: Marks, written: Any) -> None:
    """An id that is the provider's, unless the agent made one up round a UUID."""
    if text(written) and not _UUID.search(written):
        marks.ids.append(written)


def at(value: Any, path: str) -> Any:
    """The value under keys joined by dots, through any JSON that is kept as a string."""
    for key in path.split("."):
        value = obj(parsed(value)).get(key)
    return value


def stem(name: str) -> str:
    return os.path.basename(name).partition(".")[0]


def sidecar(path: PurePath) -> Json:
    """A small file of settings beside a log. There is none for a log in an archive."""
    file = Path(path)
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size < _LARGEST_SIDECAR:
            return obj(parsed(file.read_text("utf-8-sig", "replace").strip()))
    return {}
