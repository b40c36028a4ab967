"""Reading, changing and searching the workspace's files."""

import asyncio
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from byline.agent.context import attachments, grep, images, text_files
from byline.agent.exposure.file_digests import of_whole
from byline.agent.tools.base import (
    BaseTool,
    Count,
    ToolContext,
    ToolOutput,
    Toolset,
    from_files,
)
from byline.core.errors import BylineError
from byline.core.text import plural


class Read(BaseTool):
    """Read a file, or list a folder."""

    tool_name = "read"
    tool_kind = "read"
    for_small_models = True

    path: str
    offset: Annotated[Count, Meta(description="The first line to show")] = 1
    limit: Annotated[Count, Meta(description="How many lines to show")] = 2000

    def summary(self) -> str:
        return self.path

    async def execute(self, context: ToolContext) -> ToolOutput:
        async with context.runtime.sandbox(writes=False) as sandbox:
            try:
                data, sources = sandbox.read(self.path), from_files(sandbox.locate(self.path))
            except IsADirectoryError:
                listed = sandbox.list(self.path) or ["[The folder is empty.]"]
                data, sources = "\n".join(listed).encode(), from_files()
        if images.is_image(data):
            sources = replace(sources, contents=of_whole(data))
            picture = await asyncio.to_thread(images.sendable, data)
            return ToolOutput(f"{self.path} is an image.", images=(picture,), sources=sources)
        if attachments.is_pdf(data):
            data = (await asyncio.to_thread(attachments.pdf_text, data)).encode(errors="replace")
        text = text_files.page(data, self.offset, self.limit, context.limits.output)
        return ToolOutput(text, sources=sources)


class Write(BaseTool):
    """Create a file, or replace all of one."""

    tool_name = "write"
    tool_kind = "edit"
    for_small_models = True

    path: str
    content: str

    def summary(self) -> str:
        return self.path

    def diff(self) -> tuple[str, str]:
        return "", self.content

    async def execute(self, context: ToolContext) -> ToolOutput:
        if self.path.endswith("/"):
            raise BylineError(f"{self.path} names a folder. Give the path of a file.")
        async with context.runtime.sandbox(writes=True) as sandbox:
            sandbox.write(self.path, self.content.encode())
            sources = from_files(sandbox.locate(self.path))
        lines = plural(len(text_files.lines_of(self.content)), "line")
        return ToolOutput(f"Wrote {self.path} ({lines}).", sources=sources)


class Edit(BaseTool):
    """Replace the exact text `old` with `new` in a file."""

    tool_name = "edit"
    tool_kind = "edit"
    for_small_models = True

    path: str
    old: str
    new: str
    all: Annotated[bool, Meta(description="Replace every occurrence, not just a unique one")] = (
        False
    )

    def summary(self) -> str:
        return self.path

    def diff(self) -> tuple[str, str]:
        return self.old, self.new

    async def execute(self, context: ToolContext) -> ToolOutput:
        async with context.runtime.sandbox(writes=True) as sandbox:
            edited = text_files.edited(sandbox.read(self.path), self.old, self.new, self.all)
            sandbox.write(self.path, edited)
            return ToolOutput(f"Edited {self.path}.", sources=from_files(sandbox.locate(self.path)))


class Search(BaseTool):
    """Find lines in files by a regular expression. An empty one lists the files instead."""

    tool_name = "search"
    tool_kind = "search"

    pattern: str
    path: str = "."
    glob: Annotated[str, Meta(description="Only such files, as in *.py")] = ""

    def summary(self) -> str:
        return self.pattern or self.path

    async def execute(self, context: ToolContext) -> ToolOutput:
        async with context.runtime.sandbox(writes=False) as sandbox:
            wanted = (sandbox.boundary, self.pattern, self.path, self.glob or None)
            found = await asyncio.to_thread(grep.search, *wanted, budget=context.limits.output)
        return ToolOutput(found.text, sources=from_files(*found.files))


class FileTools(Toolset):
    """The tools for files."""

    tools = (Read, Write, Edit, Search)
