"""Tool calls as an editor shows them. No I/O."""

import os
from contextlib import suppress
from pathlib import PurePath

import msgspec
from acp import schema

from byline.agent.details import FileChanged, ScreenAction
from byline.agent.shopping_details import CartShown, OrderShown
from byline.interfaces.acp import diffs, markdown
from byline.server.events import CallInfo, ResultEvent
from byline.server.reports.outcomes import why_unfinished

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)


def title(call: CallInfo, of_subagent: bool) -> str:
    return f"{'subagent: ' if of_subagent else ''}{call.name} {call.summary}".strip()


def started(name: str, call: CallInfo, of_subagent: bool, workspace: str) -> schema.ToolCallStart:
    arguments: object = call.arguments
    with suppress(ValueError, RecursionError):  # A model may write anything.
        arguments = msgspec.json.decode(call.arguments)
    paths = (
        [_absolute(workspace, call.path)] if call.path and _is_inside(workspace, call.path) else []
    )
    return schema.ToolCallStart(
        tool_call_id=name,
        title=title(call, of_subagent),
        kind=call.kind,
        status="pending",
        locations=[schema.ToolCallLocation(path=path) for path in paths],
        raw_input=arguments,
    )


def finished(
    name: str, result: ResultEvent, of_subagent: bool, workspace: str
) -> schema.ToolCallProgress:
    update = schema.ToolCallProgress(
        tool_call_id=name,
        title=title(result.call, of_subagent),  # A question may have taken its place.
        status="failed" if result.is_error else "completed",
        content=[plain(result.text)] if result.text else [],
    )
    if why := why_unfinished(result.details, result.refused):  # The protocol has only "failed".
        update.title = f"{why}: {update.title}"
    if isinstance(step := result.details, ScreenAction) and not result.is_error:
        update.content = [plain(step.in_words), *(update.content or ())]
    if isinstance(cart := result.details, CartShown | OrderShown) and cart.continue_url:
        update.content = [*(update.content or ()), plain(f"At the store: {cart.continue_url}")]
    change = result.details
    if isinstance(change, FileChanged) and change.diff and _is_inside(workspace, change.path):
        update.content, update.locations = changed(change, workspace)
    return update


def changed(
    change: FileChanged, workspace: str
) -> tuple[list[Content], list[schema.ToolCallLocation]]:
    path, (hunks, is_cut) = _absolute(workspace, change.path), diffs.hunks(change.diff)
    content: list[Content] = [
        schema.FileEditToolCallContent(path=path, old_text=it.old, new_text=it.new) for it in hunks
    ]
    if is_cut:
        whole = f"+{change.added:,} -{change.removed:,}"
        content.append(_content(f"This is only a part of the change ({whole})."))
    return content, [schema.ToolCallLocation(path=path, line=it.line) for it in hunks]


def plain(text: str) -> Content:
    """In a fence, so that an editor loads no image and follows no link that it names."""
    return _content(markdown.fenced(text))


def _absolute(workspace: str, path: str) -> str:
    return os.path.normpath(os.path.join(workspace, path))


def _is_inside(workspace: str, path: str) -> bool:
    """The sandbox's home and /tmp are not the editor's, which would open some other file."""
    is_home = path.partition("/")[0] == "~"
    return not is_home and PurePath(_absolute(workspace, path)).is_relative_to(workspace)


def _content(text: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))
