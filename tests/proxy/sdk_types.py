"""Holding a request to an official SDK's own types. A field that the SDK lacks is a fault too."""

import collections.abc
import types
import typing
from functools import cache

import typing_extensions

_hints = cache(typing_extensions.get_type_hints)


def faults(value, shape, path="body"):
    """Against TypedDicts. Pydantic passes over unknown keys, and whatever is in an Iterable."""
    shape = getattr(shape, "__value__", shape)
    origin, inner = typing.get_origin(shape), typing.get_args(shape)
    if shape in (object, typing.Any):
        return []
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, each, path) for each in inner), key=_distance)
    if origin is typing.Literal:
        return [] if value in inner else [f"{path} is not one of {inner}"]
    if typing_extensions.is_typeddict(shape) and isinstance(value, dict):
        return _typed_dict_faults(value, shape, path)
    if origin is dict and isinstance(value, dict):
        return [f for key, it in value.items() for f in faults(it, inner[1], f"{path}.{key}")]
    if origin and issubclass(origin, collections.abc.Iterable) and isinstance(value, list):
        return [f for n, it in enumerate(value) for f in faults(it, inner[0], f"{path}.{n}")]
    is_plain = shape in (str, int, float, bool, type(None))
    if is_plain and (type(value) is shape or (shape is float and type(value) is int)):
        return []
    return [f"{path} is not a {shape}"]


def _typed_dict_faults(value, shape, path):
    hints, marked = _hints(shape), _hints(shape, include_extras=True)
    required = [key for key, it in marked.items() if typing.get_origin(it) is typing.Required]
    found = [f"{path}.{key} is missing" for key in required if key not in value]
    is_open = getattr(shape, "__extra_items__", None) is object
    for key, it in value.items():
        if key in hints:
            found += faults(it, hints[key], f"{path}.{key}")
        elif not is_open:
            found.append(f"{path}.{key} is unknown")
    return found


def _distance(found):
    """Of a union's branches, the one that was meant has its faults deepest."""
    depth = min((fault.partition(" ")[0].count(".") for fault in found), default=0)
    return bool(found), -depth, len(found)


def lost(value, model, path="body"):
    """Against a Pydantic model: whatever does not survive being read by it and written again."""
    again = model.model_validate(value).model_dump(mode="json", by_alias=True)
    return list(_missing(value, again, path))


def _missing(value, again, path):
    if isinstance(value, dict) and isinstance(again, dict):
        for key, it in value.items():
            yield from _missing(it, again.get(key), f"{path}.{key}")
    elif isinstance(value, list) and isinstance(again, list):
        for number, pair in enumerate(zip(value, again, strict=True)):
            yield from _missing(*pair, f"{path}.{number}")
    elif value is not None and again is None:
        yield f"{path} is unknown"
