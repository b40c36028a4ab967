"""The `ReadPiece` of Chat Completions. A field typed `None` rules out any chunk that uses it."""

from collections.abc import Hashable
from typing import Literal

import msgspec
from msgspec import Struct


class _Function(Struct, gc=False, forbid_unknown_fields=True):
    arguments: str
    name: Literal[""] | None = None


class _Fragment(Struct, gc=False, forbid_unknown_fields=True):
    index: int
    function: _Function
    id: Literal[""] | None = None
    type: Literal["", "function"] | None = None


class _Detail(Struct, gc=False, forbid_unknown_fields=True):
    type: Literal["reasoning.text"]
    text: str
    index: int | None = None
    format: str | None = None


class _Delta(Struct, gc=False, forbid_unknown_fields=True):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[_Detail] | None = None
    tool_calls: tuple[_Fragment] | None = None
    role: Literal["assistant"] | None = None
    refusal: Literal[""] | None = None
    token_id: int | None = None


class _Choice(Struct, gc=False):
    delta: _Delta
    index: int = 0
    finish_reason: None = None
    usage: None = None
    error: None = None


class _Chunk(Struct, gc=False):
    choices: tuple[_Choice]
    model: str | None = None
    usage: None = None
    x_groq: None = None
    prompt_progress: None = None
    error: None = None
    type: None = None
    response: None = None


_decode = msgspec.json.Decoder(_Chunk).decode


def read_piece(data: bytes) -> tuple[Hashable, str | None]:
    chunk = _decode(data)
    (choice,) = chunk.choices
    delta = choice.delta
    if delta.reasoning or delta.reasoning_content or delta.reasoning_details:
        shape, piece = _reasoning(delta)
    elif delta.tool_calls:
        (call,) = delta.tool_calls
        shape, piece = call.index, None if delta.content else call.function.arguments
    else:
        shape, piece = "content", delta.content
    return (shape, choice.index, chunk.model), piece


def _reasoning(delta: _Delta) -> tuple[Hashable, str | None]:
    """Hosts send it in up to three fields at once, which must then agree."""
    piece = delta.reasoning or delta.reasoning_content
    shape: Hashable = (bool(delta.reasoning), bool(delta.reasoning_content))
    if delta.content or delta.tool_calls or (delta.reasoning_content or piece) != piece:
        return None, None
    if delta.reasoning_details:
        (detail,) = delta.reasoning_details
        return (shape, detail.index, detail.format), piece if detail.text == piece else None
    return shape, piece
