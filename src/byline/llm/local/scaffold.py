"""What a small model may do next. Left alone, it acts once, unseen, and says that it succeeded.

So it must look at the files that a request names before it acts, look at what it did before it
answers, and own up to a step that failed. These rules hold for an agent that has a `read` tool.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from byline.core.conversation import Message, Request, Tool, ToolCall, ToolResult
from byline.llm.providers.wire import object_in, text
from byline.llm.routing import schemas

_FILE_NAME = re.compile(
    r"(?<![\w/.:@*~-])(?:[\w-]+/)*[\w-]*[^\W\d][\w-]*(?:\.[a-z][a-z0-9]{1,4})+\b"
)
_MOST_FILES = 3
_MOST_FAILURES = 3
_SILENT = "Done, with no output."
_EMPTY = "[The file is empty.]"
_LONGEST_TASK = 400  # Characters of it that a hint repeats.

_ACT = (
    "Nothing has been changed yet. If the task is a question, answer it, with bash for any "
    "counting. Otherwise do it now, with edit, write or bash."
)
_PAGE = (
    "Write a whole page, on many lines: doctype, title, CSS in a style element, a header, three "
    "sections of real text, and a footer."
)
_CHECK = "If this is just what the task asks for, answer. If not, put it right."
_RUN = "Now see whether it works. With bash, run: python3 {path}"
_RETRY = "That did not work. Try a different and simpler way."


class NextStep(NamedTuple):
    """The bounds on one reply."""

    must_read: str | None = None  # The only call that it may make is to read this.
    may_answer: bool = True
    may_call: bool = True
    has_failed: bool = False  # An answer must begin by saying so.
    hint: str = ""  # It follows the last result, since a small model soon loses sight of its task.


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
    reads = (it for it in request.tools if it.name == "read")
    if request.tool_choice.mode != "auto" or not any(map(_takes_a_path, reads)):
        return NextStep()
    asked, done = _turn(request.messages)
    named = list(dict.fromkeys(_FILE_NAME.findall(asked)))[:_MOST_FILES]
    has_acted = not all(it.is_look for it in done)
    step = _after_acting(named, done) if has_acted else _before_acting(named, done)
    if step.hint:
        return step._replace(hint=f"Your task: {asked[:_LONGEST_TASK]}\n{step.hint}")
    return step


def _before_acting(named: list[str], done: list[_Done]) -> NextStep:
    if unread := [name for name in named if name not in {it.path for it in done}]:
        return NextStep(unread[0], may_answer=False)
    if not done:
        return NextStep(".")
    needs_page = any(path.endswith(".html") for path in _missing(done))
    return NextStep(hint=_PAGE if needs_page else _ACT)


def _after_acting(named: list[str], done: list[_Done]) -> NextStep:
    actions = [it for it in done if not it.is_look]
    last, latest = actions[-1], done[-1]
    if latest is last and not last.result.is_error and last.path.endswith(".py"):
        return NextStep(may_answer=False, hint=_RUN.format(path=last.path))
    if latest is last and not last.result.is_error and (last.path or last.result.text == _SILENT):
        return NextStep(last.path or next(iter(_missing(done) or named), "."), may_answer=False)
    was_not_made = latest.is_look and (
        latest.result.text == _EMPTY or (latest.result.is_error and latest.path in _missing(done))
    )
    if not (last.result.is_error or was_not_made):
        return NextStep(hint=_CHECK)
    is_stuck = sum(it.result.is_error for it in actions) >= _MOST_FAILURES
    return NextStep(
        may_answer=len(actions) > 1, may_call=not is_stuck, has_failed=True, hint=_RETRY
    )


def _missing(done: list[_Done]) -> list[str]:
    """The files that were looked for before anything was done, and were not there."""
    looks = takewhile(lambda it: it.is_look, done)
    return [it.path for it in looks if it.result.is_error]


def _takes_a_path(tool: Tool) -> bool:
    return schemas.required(tool.parameters) == ["path"]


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
