"""`/diff`: what a turn did to files, as lines. No I/O."""

from collections.abc import Iterator

from rich.text import Text

from byline.core.text import plural
from byline.interfaces.cli.conversations.diff import remarks_on
from byline.interfaces.cli.terminal.diffs import diff_lines, file_heading
from byline.interfaces.cli.terminal.styled import plain
from byline.server.schemas import FileDiff, TurnDiff


def change_lines(changes: TurnDiff) -> Iterator[Text]:
    which = "The whole conversation" if changes.turn == "all" else f"Turn {changes.turn}"
    yield Text(f"{which}: {change_summary(changes)}", "bold")
    for file in changes.files:
        heading = file_heading(file.path, file.added, file.removed)
        yield Text()
        yield Text.assemble(heading, *((f" · {note}", "dim") for note in _notes(file)))
        yield from diff_lines(file.diff)
    if changes.more_files:
        yield Text(f"{plural(changes.more_files, 'more file')} changed.", "yellow")
    for path in changes.not_covered:
        yield plain(f"changed, but not covered by undo: {path}", "yellow")
    if changes.partial:
        yield Text("Older snapshots are gone, so early changes may be missing.", "yellow")


def change_summary(changes: TurnDiff) -> str:
    files = plural(len(changes.files) + changes.more_files, "file")
    added = sum(file.added for file in changes.files)
    return f"{files} changed, +{added} -{sum(file.removed for file in changes.files)}"


def _notes(file: FileDiff) -> list[str]:
    return remarks_on(file) if file.status == "modified" else [file.status, *remarks_on(file)]
