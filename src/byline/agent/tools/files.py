"""Reading, changing and searching the workspace's files."""

import asyncio
from typing import Annotated

from msgspec import Meta

from byline.agent.context import attachments, grep, images, text_files
from byline.agent.tools.base import Action, Count, ToolContext, ToolOutput, from_files
from byline.core.errors import BylineError


class Read(Action):
    """Read a file, or list a folder."""

    path: str
    offset: Annotated[Count, Meta(description="The first line to show")] = 1
    limit: Annotated[Count, Meta(description="How many lines to show")] = 2000

    async def perform(self, context: ToolContext) -> ToolOutput:
        async with context.runtime.sandbox(writes=False) as sandbox:
            try:
                data, sources = sandbox.read(self.path), from_files(sandbox.locate(self.path))
            except IsADirectoryError:
                listed = sandbox.list(self.path) or ["[The folder is empty.]"]
                data, sources = "\n".join(listed).encode(), from_files()
        if images.is_image(data):
            picture = await asyncio.to_thread(images.sendable, data)
            return ToolOutput(f"{self.path} is an image.", images=(picture,), sources=sources)
        if attachments.is_pdf(data):
            data = (await asyncio.to_thread(attachments.pdf_text, data)).encode(errors="replace")
        text = text_files.page(data, self.offset, self.limit, context.limits.output)
        return ToolOutput(text, sources=sources)


class Write(Action):
    """Create a file, or replace all of one."""

    path: str
    content: str

    async def perform(self, context: ToolContext) -> ToolOutput:
        if self.path.endswith("/"):
            raise BylineError(f"{self.path} names a folder. Give the path of a file.")
        async with context.runtime.sandbox(writes=True) as sandbox:
            sandbox.write(self.path, self.content.encode())
            sources = from_files(sandbox.locate(self.path))
        lines = len(text_files.lines_of(self.content))
        return ToolOutput(f"Wrote {self.path} ({lines} line{'s' * (lines != 1)}).", sources=sources)


class Edit(Action):
    """Replace the exact text `old` with `new` in a file."""

    path: str
    old: str
    new: str
    all: Annotated[bool, Meta(description="Replace every occurrence, not just a unique one")] = (
        False
    )

    async def perform(self, context: ToolContext) -> ToolOutput:
        async with context.runtime.sandbox(writes=True) as sandbox:
            edited = text_files.edited(sandbox.read(self.path), self.old, self.new, self.all)
            sandbox.write(self.path, edited)
            return ToolOutput(f"Edited {self.path}.", sources=from_files(sandbox.locate(self.path)))


class Search(Action):
    """Find lines in files by a regular expression. An empty one lists the files instead."""

    pattern: str
    path: str = "."
    glob: Annotated[str, Meta(description="Only such files, as in *.py")] = ""

    async def perform(self, context: ToolContext) -> ToolOutput:
        async with context.runtime.sandbox(writes=False) as sandbox:
            wanted = (sandbox.boundary, self.pattern, self.path, self.glob or None)
            found = await asyncio.to_thread(grep.search, *wanted, budget=context.limits.output)
        return ToolOutput(found.text, sources=from_files(*found.files))
