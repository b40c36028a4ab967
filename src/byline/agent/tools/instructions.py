"""The AGENTS.md of a folder inside the workspace, which arrives when a tool first touches it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from byline.agent import history, transcript
from byline.agent.context import instructions
from byline.agent.entries import Compaction, Entry, SystemPrompt, ToolFinished
from byline.agent.exposure.programs import names
from byline.agent.projections import project
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import Offer, Recipient, ToolContext, ToolOutput, Toolset, from_files
from byline.sandbox.boundary import Boundary

_PROMPT = "A subfolder's AGENTS.md is added to the first result that touches it. Follow it there."
_HEADING = "[From the user's instructions for {folder}/ ({name}):]"
_LONGEST_FOR_SMALL_MODELS = 2000
_MOST_AT_ONCE = 3  # A search can touch every folder. The others come with their next result.


class NestedInstructions(Toolset):
    """It has no tools, and adds to the results of others."""

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self._warned: set[str] = set()

    async def offer(self, recipient: Recipient) -> Offer:
        return Offer() if recipient.small else Offer(paragraphs=[_PROMPT])

    async def after_call(self, context: ToolContext, output: ToolOutput) -> ToolOutput:
        runtime, entries, sources = self.runtime, context.session.entries, output.sources
        touched = [Path(it).parent for it in (*sources.files, *sources.opened)]
        folders = instructions.folders_above(runtime.workspace, [*touched, *output.folders])
        if not folders or not (folders := await asyncio.to_thread(_undelivered, folders, entries)):
            return output
        async with runtime.privacy.entered(writes=False) as boundary:
            found = await asyncio.to_thread(self._read, boundary, folders)
        prompt = transcript.last(SystemPrompt, entries)
        paragraphs = [output.text]
        for folder, path, text in found:
            if text in output.text:  # It was just read.
                continue
            if prompt and prompt.small:
                text = history.abridged(text, _LONGEST_FOR_SMALL_MODELS)
            heading = _HEADING.format(folder=folder.relative_to(runtime.workspace), name=path.name)
            paragraphs.append(f"{heading}\n{text}")
        added = from_files(*(path for _, path, _ in found))
        sources = replace(
            sources,
            files=names([*sources.files, *added.files]),
            opened=tuple(it for it in sources.opened if it not in added.files),
            identities=sources.identities | added.identities,
            instructed=names(folder for folder, _, _ in found),
        )
        return replace(output, text="\n\n".join(paragraphs), sources=sources)

    def _read(self, boundary: Boundary, folders: list[Path]) -> list[tuple[Path, Path, str]]:
        found: list[tuple[Path, Path, str]] = []
        for folder in folders:
            own = instructions.nested_instructions(
                boundary, folder, self.runtime.is_withheld, self._warn_once
            )
            found += [(folder, path, text) for path, text in own]
            # Those on the way to one file are all needed, however many they are.
            if len(found) >= _MOST_AT_ONCE and not folders[-1].is_relative_to(folder):
                break
        return found

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.runtime.warn(text)


class _Delivered:
    def __init__(self) -> None:
        self.positions: dict[str, int] = {}  # By folder, of the latest result that had its file.

    def add(self, position: int, entry: Entry) -> None:
        if type(entry) is ToolFinished:
            self.positions |= dict.fromkeys(entry.sources.instructed, position)


def _undelivered(folders: list[Path], entries: Sequence[Entry]) -> list[Path]:
    """What was summarised is no longer in view, and so is sent again."""
    compacted = transcript.last(Compaction, entries)
    kept, delivered = compacted.kept if compacted else 0, project(_Delivered, entries).positions
    waiting = (folder for folder in folders if delivered.get(names([folder])[0], -1) < kept)
    return [folder for folder in waiting if instructions.may_have_instructions(folder)]
