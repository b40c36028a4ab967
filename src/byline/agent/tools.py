"""The tools. Each is a struct of its arguments, whose docstring is what the model is told."""

import inspect
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from byline.conversation import Image, Tool, ToolCall, ToolResult
from byline.errors import BylineError
from byline.knowledge import images, text_files
from byline.sandbox import CommandLimits, Sandbox

Count = Annotated[int, Meta(ge=1)]


@dataclass(frozen=True)
class Output:
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()

    def answering(self, call: ToolCall) -> ToolResult:
        return ToolResult(call.id, self.text, self.is_error, self.images)


class Action(Struct, forbid_unknown_fields=True):
    async def ask_leave(self, sandbox: Sandbox) -> None:
        """Raises if the action may not begin."""

    async def perform(self, sandbox: Sandbox, limits: CommandLimits) -> Output:
        raise NotImplementedError


class Bash(Action):
    """Run a shell command. No network. Only workspace files persist. Python is python3."""

    command: str

    async def ask_leave(self, sandbox: Sandbox) -> None:
        await sandbox.permit(self.command)

    async def perform(self, sandbox: Sandbox, limits: CommandLimits) -> Output:
        outcome = await sandbox.run(self.command, limits)
        lines = [outcome.output.rstrip("\n")]
        if outcome.stopped_for:
            lines.append(f"[Stopped at {outcome.stopped_for}.]")
        elif outcome.status:
            lines.append(f"[Exit status {outcome.status}.]")
        text = "\n".join(filter(str.strip, lines)) or "Done, with no output."
        return Output(text, is_error=bool(outcome.status))


class Read(Action):
    """Read a file, or list a folder."""

    path: str
    offset: Annotated[Count, Meta(description="The first line to show")] = 1
    limit: Annotated[Count, Meta(description="How many lines to show")] = 2000

    async def perform(self, sandbox: Sandbox, limits: CommandLimits) -> Output:
        try:
            data = sandbox.read(self.path)
        except IsADirectoryError:
            data = "\n".join(sandbox.list(self.path) or ["[The folder is empty.]"]).encode()
        if images.is_image(data):
            return Output(f"{self.path} is an image.", images=(images.sendable(data),))
        return Output(text_files.page(data, self.offset, self.limit, limits.output))


class Write(Action):
    """Create a file, or replace all of one."""

    path: str
    content: str

    async def perform(self, sandbox: Sandbox, limits: CommandLimits) -> Output:
        if self.path.endswith("/"):
            raise BylineError(f"{self.path} names a folder. Give the path of a file.")
        sandbox.write(self.path, self.content.encode())
        lines = len(text_files.lines_of(self.content))
        return Output(f"Wrote {self.path} ({lines} line{'s' * (lines != 1)}).")


class Edit(Action):
    """Replace the exact text `old` with `new` in a file."""

    path: str
    old: str
    new: str
    all: Annotated[bool, Meta(description="Replace every occurrence, not just a unique one")] = (
        False
    )

    async def perform(self, sandbox: Sandbox, limits: CommandLimits) -> Output:
        sandbox.write(
            self.path, text_files.edited(sandbox.read(self.path), self.old, self.new, self.all)
        )
        return Output(f"Edited {self.path}.")


_ACTIONS: dict[str, type[Action]] = {"bash": Bash, "read": Read, "write": Write, "edit": Edit}


def _offer(name: str, action: type[Action]) -> Tool:
    schema: dict[str, Any] = msgspec.json.schema(action)["$defs"][action.__name__]
    parameters = {key: schema[key] for key in ("type", "properties", "required")}
    return Tool(name, inspect.getdoc(action) or "", parameters)


OFFERED = tuple(_offer(name, action) for name, action in _ACTIONS.items())


async def admit(call: ToolCall, sandbox: Sandbox) -> Action | Output:
    """The action that `call` asks for, or why not. Nothing has been done yet."""
    try:
        action = _parse(call)
        await action.ask_leave(sandbox)
    except BylineError as error:
        return Output(str(error), is_error=True)
    return action


async def perform(action: Action, sandbox: Sandbox, limits: CommandLimits) -> Output:
    """Whatever goes wrong goes back to the model, which can often put it right."""
    try:
        return await action.perform(sandbox, limits)
    except BylineError as error:
        return Output(str(error), is_error=True)
    except OSError as error:
        return Output(f"{error.strerror or error}.", is_error=True)


def _parse(call: ToolCall) -> Action:
    if call.name not in _ACTIONS:
        raise BylineError(
            f"There is no tool {call.name[:64]!r}. The tools are {', '.join(_ACTIONS)}."
        )
    action = _ACTIONS[call.name]
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, Any])
        # Models write null for an argument that they mean to leave out, and "5" for 5.
        return msgspec.convert(
            {k: v for k, v in given.items() if v is not None}, action, strict=False
        )
    except (ValueError, RecursionError) as error:
        expected = ", ".join(action.__struct_fields__)
        raise BylineError(
            f"Invalid arguments: {str(error)[:200]}. Give a JSON object with: {expected}."
        ) from None
