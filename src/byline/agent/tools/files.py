"""Reading, changing and searching files."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from byline.agent import diffs
from byline.agent.context import documents, grep, near_paths, reading, ripgrep, text_files
from byline.agent.context.edits import Mismatch, TextEdit, apply_edits
from byline.agent.details import FileChanged
from byline.agent.exposure.file_digests import of_whole
from byline.agent.exposure.programs import identities, names
from byline.agent.proposals import Proposal
from byline.agent.tools.base import BaseTool, Count, ToolContext, ToolOutput, Toolset, from_files
from byline.agent.tools.edit_proposal import propose_edit
from byline.core.conversation import Tool
from byline.core.errors import BylineError
from byline.core.text import plural
from byline.sandbox.workspace import Sandbox

_LONGEST_DIFF = 20_000  # Characters. One is stored with every change.
_NO_DIFF = {"binary": "The file is not text.", "too_large": "The file is too large to compare."}


class Read(BaseTool):
    """Read a text file, image, PDF, docx, xlsx, pptx or notebook, or list a folder."""

    tool_name = "read"
    tool_kind = "read"
    is_read_only = True
    for_small_models = True

    path: str
    offset: Annotated[Count, Meta(description="The first line to show")] = 1
    limit: Annotated[Count, Meta(description="How many lines to show")] = 2000
    pages: Annotated[str | int, Meta(description="Of a PDF, as in 3-5")] = ""
    pictures: Annotated[bool, Meta(description="See a PDF's pages too")] = False

    @classmethod
    def definition(cls) -> Tool:
        # A bare number is taken too, but not every provider takes a union.
        tool = super().definition()
        pages = tool.parameters["properties"]["pages"]
        tool.parameters["properties"]["pages"] = {
            "type": "string",
            "description": pages["description"],
        }
        return tool

    @classmethod
    def small_definition(cls) -> Tool:
        return _narrowed(cls, "Read a file, or list a folder.", ["path"], ["offset", "limit"])

    def summary(self) -> str:
        return f"{self.path}, pages {self.pages}" if self.pages else self.path

    async def execute(self, context: ToolContext) -> ToolOutput:
        budget = context.limits.output
        async with _sandbox_for(self.path, context, writes=False) as sandbox:
            path = sandbox.locate(self.path)
            try:
                data, sources = sandbox.read(self.path), from_files(path)
            except IsADirectoryError:
                listed = "\n".join(sandbox.list(self.path) or ["[The folder is empty.]"])
                text = text_files.page(listed.encode(), self.offset, self.limit, budget)
                return ToolOutput(text, folders=(path,))
        wanted = reading.FilePart(self.offset, self.limit, str(self.pages), self.pictures)
        view = await asyncio.to_thread(reading.view, self.path, data, wanted, budget)
        if not view.quotes:
            sources = replace(sources, contents=of_whole(data))
        return ToolOutput(view.text, images=view.images, sources=sources)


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

    async def proposal(self, context: ToolContext) -> Proposal | None:
        return await propose_edit(context, self.path, lambda _: self.content.encode())

    async def authorize(self, context: ToolContext) -> None:
        if self.path.endswith("/"):
            raise BylineError(f"{self.path} names a folder. Give the path of a file.")
        _refuse_office_file(self.path)

    async def execute(self, context: ToolContext) -> ToolOutput:
        before, after = b"", self.content.encode()
        async with context.runtime.sandbox(writes=True) as sandbox:
            with suppress(BylineError, OSError):  # If it matters, the write will say so.
                before = sandbox.read(self.path)
            sandbox.write(self.path, after)
            sources = from_files(sandbox.locate(self.path))
            change = await asyncio.to_thread(_change, sandbox, self.path, before, after)
        text = f"Wrote {self.path} ({plural(len(text_files.lines_of(self.content)), 'line')})."
        with suppress(BylineError):
            if (encoding := text_files.decode(before).encoding) != "utf-8":
                text += f" It was in {encoding}, and is now in UTF-8."
        return ToolOutput(text, sources=sources, details=change)


class Replacement(Struct, forbid_unknown_fields=True):
    """One of several."""

    old: str
    new: str
    all: bool = False


class Edit(BaseTool):
    """Replace the exact text `old` with `new` in a file.

    Or give several `edits`: they apply in order, and if one fails none is made.
    """

    tool_name = "edit"
    tool_kind = "edit"
    for_small_models = True

    path: str
    old: str | None = None
    new: str | None = None
    all: Annotated[bool, Meta(description="Replace every occurrence, not just a unique one")] = (
        False
    )
    edits: tuple[Replacement, ...] = ()

    @classmethod
    def definition(cls) -> Tool:
        # With no reference and no union, which not every provider takes.
        tool = super().definition()
        one = tool.parameters.pop("$defs")[Replacement.__name__]
        items = {key: one[key] for key in ("type", "properties", "required")}
        text = {"type": "string"}
        tool.parameters["properties"] |= {
            "old": text,
            "new": text,
            "edits": {"type": "array", "items": items},
        }
        return tool

    @classmethod
    def small_definition(cls) -> Tool:
        description = "Replace the exact text `old` with `new` in a file."
        return _narrowed(cls, description, ["path", "old", "new"], ["all"])

    def summary(self) -> str:
        return self.path

    def diff(self) -> tuple[str, str]:
        edits = self._edits()
        return "\n…\n".join(it.old for it in edits), "\n…\n".join(it.new for it in edits)

    async def proposal(self, context: ToolContext) -> Proposal | None:
        return await propose_edit(context, self.path, lambda it: self.edited(it.read(self.path)))

    def edited(self, data: bytes) -> bytes:
        return apply_edits(data, self._edits(), self.path.lower().endswith(".ipynb"))

    async def authorize(self, context: ToolContext) -> None:
        self._edits()
        _refuse_office_file(self.path)

    async def execute(self, context: ToolContext) -> ToolOutput:
        async with _sandbox_for(self.path, context, writes=True) as sandbox:
            before, path = sandbox.read(self.path), sandbox.locate(self.path)
            try:
                after = await asyncio.to_thread(self.edited, before)
            except Mismatch as error:
                return ToolOutput(str(error), is_error=True, sources=from_files(path))
            sandbox.write(self.path, after)
            sources = from_files(path)
            change = await asyncio.to_thread(_change, sandbox, self.path, before, after)
        return ToolOutput(f"Edited {self.path}.", sources=sources, details=change)

    def _edits(self) -> list[TextEdit]:
        several = [TextEdit(it.old, it.new, it.all or self.all) for it in self.edits]
        if several and not (self.old or self.new):  # Some models fill in every argument.
            return several
        if self.old is None or self.new is None:
            raise BylineError("Invalid arguments: give both `old` and `new`.")
        if several:
            raise BylineError("Invalid arguments: give `old` and `new`, or `edits`, not both.")
        return [TextEdit(self.old, self.new, self.all)]


class Search(BaseTool):
    """Find lines in files and documents by a ripgrep pattern. An empty one lists the files."""

    tool_name = "search"
    tool_kind = "search"
    is_read_only = True

    pattern: str
    path: str = "."
    glob: Annotated[str, Meta(description="Only such files, as in *.py")] = ""
    context: Annotated[int, Meta(ge=0, description="Lines around each match")] = 0
    names_only: bool = False
    ignore_case: Annotated[bool, Meta(description="Even if the pattern has a capital")] = False
    ignored: Annotated[bool, Meta(description="Include what .gitignore names")] = False

    def summary(self) -> str:
        return self.pattern or self.path

    async def execute(self, context: ToolContext) -> ToolOutput:
        runtime = context.runtime
        program = await ripgrep.find(runtime.privacy.boundary, runtime.home.cache, runtime.tell)
        options = (self.context, self.names_only, self.ignore_case, self.ignored)
        query = grep.SearchQuery(self.pattern, self.path, self.glob, *options)
        async with _sandbox_for(self.path, context, writes=False) as sandbox:
            found = await asyncio.to_thread(
                grep.search, program, sandbox, query, budget=context.limits.output
            )
            start = sandbox.locate(self.path)
        sources = replace(
            from_files(*found.files),
            opened=names(found.matched),  # That a file matches says something of what it holds.
            identities=identities([*found.files, *found.matched]),
        )
        return ToolOutput(found.text, sources=sources, folders=(start,))


class FileTools(Toolset):
    """The tools for files."""

    tools = (Read, Write, Edit, Search)


@asynccontextmanager
async def _sandbox_for(name: str, context: ToolContext, writes: bool) -> AsyncIterator[Sandbox]:
    """If `name` turns out not to be there, the error says what is."""
    async with context.runtime.sandbox(writes=writes) as sandbox:
        try:
            yield sandbox
        except FileNotFoundError as error:
            near = await asyncio.to_thread(near_paths.suggest, sandbox, name)
            advice = f" Did you mean {' or '.join(near)}?" if near else ""
            raise BylineError(f"{error.strerror}: {name}.{advice}") from None


def _narrowed(
    tool: type[BaseTool], description: str, required: list[str], optional: list[str]
) -> Tool:
    known = tool.definition().parameters["properties"]
    properties = {name: known[name] for name in (*required, *optional)}
    parameters = {"type": "object", "properties": properties, "required": required}
    return Tool(tool.tool_name, description, parameters)


def _refuse_office_file(path: str) -> None:
    if path.lower().endswith(documents.OFFICE_SUFFIXES):
        raise BylineError(f"{path} is no text file. Make or change it with python3, in bash.")


def _change(sandbox: Sandbox, name: str, before: bytes, after: bytes) -> FileChanged:
    root, path = sandbox.locate_with_root(name)
    shown = path.relative_to(root) if root == sandbox.boundary.workspace else Path(name)
    found = diffs.compare(before, after, _LONGEST_DIFF)
    text = f"\\ {_NO_DIFF[found.omitted]}\n" if found.omitted else found.text
    return FileChanged(names([shown])[0], text, found.added, found.removed)
