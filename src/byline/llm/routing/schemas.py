"""JSON Schemas, reshaped for hosts that take only some."""

from collections.abc import Callable, Iterator
from typing import Any

from byline.llm.providers.wire import Json, dumps, obj, objects, text

_UNIONS = ("anyOf", "oneOf", "allOf")
_MAPS = ("properties", "$defs", "definitions")
_CHECKED = (*_UNIONS, "$ref", "properties", "required", "type", "const", "enum")
_MOST_STEPS = 1000
_BOUNDS = (
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "minItems", "maxItems", "uniqueItems",
)  # fmt: skip


def has_root_union(schema: Json) -> bool:
    return any(word in schema for word in _UNIONS)


def one_object(schema: Json) -> Json:
    """A union at the root as one object, which allows all that any of its branches does."""
    merged = {key: value for key, value in schema.items() if key not in _UNIONS}
    options: dict[str, list[Any]] = {k: [v] for k, v in obj(schema.get("properties")).items()}
    needed = required(schema)
    for word in _UNIONS:
        branches = [_followed(branch, schema) for branch in objects(schema.get(word))]
        for branch in branches:
            for name, shape in obj(branch.get("properties")).items():
                if shape not in options.setdefault(name, []):
                    options[name].append(shape)
            needed += [
                name
                for name in required(branch)
                if word == "allOf" or all(name in required(other) for other in branches)
            ]
    rule = dumps({word: schema[word] for word in _UNIONS if word in schema})
    return merged | {
        "type": "object",
        "description": f"{text(schema.get('description'))} The input must fit: {rule}".strip(),
        "properties": {k: v[0] if len(v) == 1 else {"anyOf": v} for k, v in options.items()},
        "required": list(dict.fromkeys(needed)),
    }


def is_closed(schema: Json) -> bool:
    """Whether OpenAI's strict mode takes it: every property required, and no others allowed."""
    is_object = schema.get("type") == "object" or "properties" in schema
    if is_object and (
        schema.get("additionalProperties") is not False
        or set(obj(schema.get("properties"))) != set(required(schema))
    ):
        return False
    return all(map(is_closed, _children(schema)))


def for_claude(schema: Json) -> Json:
    """Claude can be held only to closed objects, and to no bounds. Those are put in words."""

    def reshape(shape: Json) -> Json:
        if bounds := {key: shape[key] for key in _BOUNDS if key in shape}:
            shape = {key: value for key, value in shape.items() if key not in bounds}
            shape["description"] = f"{text(shape.get('description'))} {dumps(bounds)}".strip()
        if "oneOf" in shape:
            shape = {"anyOf" if key == "oneOf" else key: value for key, value in shape.items()}
        is_object = shape.get("type") == "object" or "properties" in shape
        return shape | {"additionalProperties": False} if is_object else shape

    return _each(schema, reshape)


def with_typed_branches(schema: Json) -> Json:
    def reshape(shape: Json) -> Json:
        if "type" not in shape or not objects(shape.get("anyOf")):
            return shape
        branches = [{"type": shape["type"], **branch} for branch in objects(shape["anyOf"])]
        return {key: value for key, value in shape.items() if key != "type"} | {"anyOf": branches}

    return _each(schema, reshape)


def allows(schema: Json, value: Json) -> bool:
    """Whether `value` fits, as far as can be told in a moment."""
    import jsonschema
    from referencing import Registry

    steps = iter(range(_MOST_STEPS))

    def bounded(check: Any) -> Any:
        def step(*arguments: Any) -> Any:
            if next(steps, None) is None:
                raise TimeoutError
            return check(*arguments)

        return step

    base = jsonschema.Draft202012Validator
    checks = {word: bounded(check) for word, check in base.VALIDATORS.items() if word in _CHECKED}
    validator = jsonschema.validators.create({}, checks)
    try:
        # An empty registry keeps a $ref from being fetched, and $schema would lift the bounds.
        plain = _each(schema, lambda shape: {k: v for k, v in shape.items() if k != "$schema"})
        return bool(validator(plain, registry=Registry()).is_valid(value))
    except Exception:  # A broken schema can raise anything, and says nothing against the value.
        return True


def _each(schema: Json, reshape: Callable[[Json], Json]) -> Json:
    def inner(value: Any) -> Any:
        if isinstance(value, list):
            return [inner(item) for item in value]
        return _each(value, reshape) if isinstance(value, dict) else value

    done = dict(schema)
    for key in schema.keys() & _MAPS:
        done[key] = {name: inner(shape) for name, shape in obj(schema[key]).items()}
    for key in schema.keys() & {*_UNIONS, "items", "prefixItems"}:
        done[key] = inner(schema[key])
    return reshape(done)


def _children(schema: Json) -> Iterator[Json]:
    for key in _MAPS:
        yield from objects(list(obj(schema.get(key)).values()))
    for key in _UNIONS:
        yield from objects(schema.get(key))
    yield from objects([schema.get("items")])


def _followed(branch: Json, root: Json) -> Json:
    if not (reference := text(branch.get("$ref"))).startswith("#/"):
        return branch
    for step in reference.split("/")[1:]:
        root = obj(root.get(step))
    return root


def required(schema: Json) -> list[str]:
    listed = schema.get("required")
    return [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
