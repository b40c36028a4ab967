"""What was lost between a release and today. Whatever was added is no difference."""

from collections import defaultdict

# The first three are sentences that may be reworded. Undo's `not_covered` goes by inodes, which
# a restored workspace does not keep.
_MAY_DIFFER = {"how", "why", "conclusion", "not_covered"}
_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


def lost_values(then, now, path):
    """Yields a line for each value that is gone or changed."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key not in now:
                yield f"{path}.{key} is gone"
            elif key not in _MAY_DIFFER:
                yield from lost_values(value, now[key], f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list):
        # Clients are told to pass over the types of event that they do not know.
        if then and all(known := {_tag(item) for item in then}):
            now = [item for item in now if _tag(item) in known]
        if len(then) != len(now):
            yield f"{path} had {len(then)} items, and has {len(now)}"
        for number, (old, new) in enumerate(zip(then, now, strict=False)):
            yield from lost_values(old, new, f"{path}[{number}]")
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{path} was {then!r:.200}, and is {now!r:.200}"


def fields_of(values, by_type=True):
    """Each key path in any of `values`, with the types that it had: {".a[].b": "null string"}.

    With `by_type`, objects in a list are told apart by their `type`, as in ".events[reply].text".
    """
    found = defaultdict(set)

    def visit(value, path):
        found[path].add(_TYPES[type(value)])
        if isinstance(value, dict) and not path.endswith(".parameters"):  # A tool's own schema.
            for key, inner in value.items():
                visit(inner, f"{path}.{key}")
        elif isinstance(value, list):
            for item in value:
                visit(item, f"{path}[{_tag(item) if by_type else ''}]")

    for value in values:
        visit(value, f"({_tag(value)})" if by_type and _tag(value) else "")
    return {path: " ".join(sorted(types)) for path, types in sorted(found.items()) if path}


def lost_fields(then, now):
    """Both hold `fields_of` by the name of a command, a route or an event."""
    for name, fields in then.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        for path, types in fields.items():
            if path not in now[name]:
                yield f"{name}: {path} is gone"
                continue
            had, has = set(types.split()), set(now[name][path].split())
            if "integer" in has:
                has.add("number")
            # A null can depend on the moment of asking, so none is required.
            if not had - {"null"} <= has:
                yield f"{name}: {path} was {types}, and is {now[name][path]}"


def lost_commands(then, now):
    """Both are what `list_commands.py` prints."""
    for name, old in then.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        had, has = _parameters(old), _parameters(now[name])
        if old["runs_alone"] and not now[name]["runs_alone"]:
            yield f"{name} now needs a subcommand"
        for key, parameter in had.items():
            if key not in has:
                yield f"{name}: {key} is gone"
                continue
            if parameter["takes"] != has[key]["takes"] and has[key]["takes"] != "text":
                yield f"{name}: {key} took {parameter['takes']}, and takes {has[key]['takes']}"
            elif parameter["takes"] == "nothing" != has[key]["takes"]:
                yield f"{name}: {key} now needs a value"
            if parameter["repeats"] and not has[key]["repeats"]:
                yield f"{name}: {key} can no longer be repeated"
            if "choices" in has[key]:
                for choice in parameter.get("choices", ()):
                    if choice not in has[key]["choices"]:
                        yield f"{name}: {key} no longer takes {choice}"
        for key, parameter in has.items():
            if parameter["required"] and not (key in had and had[key]["required"]):
                yield f"{name}: {key} is now required"


def _parameters(command):
    """Arguments go by their places, since nobody types their names."""
    arguments = {f"argument {n}": it for n, it in enumerate(command["arguments"], 1)}
    return arguments | {flag: it for it in command["options"] for flag in it["flags"]}


def _tag(value):
    tag = value.get("type") if isinstance(value, dict) else None
    return tag if isinstance(tag, str) else ""
