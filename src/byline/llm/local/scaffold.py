"""What a small model may do next. Left alone, it acts once, unseen, and says that it succeeded.

So it must look at the files that a request names before it acts, look at what it did before it
answers, and own up to a step that failed. These rules hold for an agent that has a `read` tool.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from byline.core.conversation import Message, Request, ToolCall, ToolResult
from byline.llm.providers.wire import object_in, text
from byline.llm.routing import schemas

_FILE_NAME = re.compile(
    r"(?<![\w/.:@*~-])(?:[\w-]+/)*[\w-]*[^\W\d][\w-]*(?:\.[a-z][a-z0-9]{1,4})+\b"
)
_MOST_FILES = 3
_SILENT = "Done, with no output."


class NextStep(NamedTuple):
    """The bounds on one reply."""

    must_read: str | None = None  # The only call that it may make is to read this.
    may_answer: bool = True
    has_failed: bool = False  # An answer must begin by saying so.


class _Done(NamedTuple):
    call: ToolCall
    result: ToolResult

    @property
    def path(self) -> str:
        return text((object_in(self.call.arguments) or {}).get("path"))

    @property
    def is_look(self) -> bool:
        return self.call.name == "read"


def next_step(request: Request) -> NextStep:
    can_read = any(
        t.name == "read" and schemas.required(t.parameters) == ["path"] for t in request.tools
    )
    if not can_read or request.tool_choice.mode != "auto":
        return NextStep()
    asked, done = _turn(request.messages)
    named = list(dict.fromkeys(_FILE_NAME.findall(asked)))[:_MOST_FILES]
    actions = [it for it in done if not it.is_look]
    if not actions:
        if unread := [name for name in named if name not in {it.path for it in done}]:
            return NextStep(unread[0], may_answer=False)
        return NextStep() if done else NextStep(".")
    last = actions[-1]
    if last.result.is_error:
        has_tried_again = sum(it.result.is_error for it in actions) > 1
        return NextStep(may_answer=has_tried_again, has_failed=True)
    if last is done[-1] and (last.path or last.result.text == _SILENT):
        missing = [it.path for it in done if it.is_look and it.result.is_error]
        return NextStep(last.path or next(iter(missing or named), "."), may_answer=False)
    if done[-1].is_look and done[-1].result.is_error and _was_missing(done[-1].path, done[:-1]):
        return NextStep(has_failed=True)
    return NextStep()


def _was_missing(path: str, earlier: Sequence[_Done]) -> bool:
    """A file that the request names, and that is still not there."""
    first = next((it for it in earlier if it.is_look and it.path == path), None)
    return first is not None and first.result.is_error


def _turn(messages: Sequence[Message]) -> tuple[str, list[_Done]]:
    """The latest request, and the calls that have been made for it."""
    asked = ""
    calls: dict[str, ToolCall] = {}
    done: list[_Done] = []
    for message in messages:
        calls |= {call.id: call for call in message.calls}
        done += [_Done(calls[it.call_id], it) for it in message.results if it.call_id in calls]
        if message.role == "user" and message.text:
            asked, done = message.text, []
    return asked, done
