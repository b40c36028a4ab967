"""Prints, as JSON, every command of the Byline that this Python has installed.

It starts `python -m byline` and takes the Typer app that is called, wherever that is defined.
"""

import enum
import json
import runpy
import typing
from pathlib import Path
from unittest import mock

import typer

_TAKES = {bool: "nothing", int: "an integer", float: "a number", str: "text", Path: "text"}


def describe_commands(command, name, parent=None):
    context = command.context_class(command, parent=parent, **command.context_settings)
    described = {"runs_alone": getattr(command, "invoke_without_command", True)}
    described |= {"arguments": [], "options": []}
    for parameter in command.get_params(context):
        if parameter.param_type_name == "argument":
            described["arguments"].append({"name": parameter.name} | _describe(parameter))
        else:
            flags = [*parameter.opts, *parameter.secondary_opts]
            described["options"].append({"flags": flags} | _describe(parameter))
    found = {name: described}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= describe_commands(subcommand, f"{name} {word}", context)
    return found


def _describe(parameter):
    facts = {"required": parameter.required, "repeats": parameter.multiple or parameter.nargs == -1}
    if getattr(parameter, "is_flag", False):
        return facts | {"takes": "nothing"}
    kind = parameter.type_descriptor.annotation
    if typing.get_origin(kind) is list:
        (kind,) = typing.get_args(kind)
    if typing.get_origin(kind) is typing.Literal:
        return facts | {"takes": "a choice", "choices": list(typing.get_args(kind))}
    if issubclass(kind, enum.Enum):
        return facts | {"takes": "a choice", "choices": [member.value for member in kind]}
    return facts | {"takes": _TAKES[kind]}


if __name__ == "__main__":
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as called:
        runpy.run_module("byline", run_name="__main__")
    print(json.dumps(describe_commands(typer.main.get_command(called.call_args.args[0]), "byline")))
