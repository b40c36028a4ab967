"""A Jupyter notebook as its cells and their output, and editing the cells' text."""

import json
import re
from collections.abc import Iterator
from typing import Any, Self

from msgspec import Struct

from byline.agent.context.documents.extraction import Line, note, words
from byline.core.errors import BylineError
from byline.core.system.files import decode_text

_LONGEST_OUTPUT = 4000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_BETWEEN_CELLS = "\n\0\n"  # No `old` spans it.


def is_notebook(data: bytes) -> bool:
    """One with merge conflicts in it is not, and so is read and mended as text."""
    try:
        return _parse(decode_text(data)) is not None
    except ValueError:
        return False


def lines(data: bytes) -> Iterator[Line]:
    cells = (_parse(decode_text(data)) or {})["cells"]
    for number, cell in enumerate(cells, 1):
        yield note(f"Cell {number} of {len(cells)}, {cell.get('cell_type')}")
        yield words(_joined(cell.get("source")).rstrip("\n"))
        for output in cell.get("outputs") or ():
            yield from _output(output)


class EditableNotebook(Struct, frozen=True):
    """`read` shows cells and not their JSON, so that is what `edit` must match."""

    notebook: dict[str, Any]
    original: str

    @classmethod
    def of(cls, text: str) -> Self | None:
        return cls(notebook, text) if (notebook := _parse(text)) else None

    @property
    def sources(self) -> str:
        return _BETWEEN_CELLS.join(_joined(it.get("source")) for it in self.notebook["cells"])

    def with_sources(self, sources: str) -> str:
        """The file's text, laid out as it was."""
        cells, texts = self.notebook["cells"], sources.split(_BETWEEN_CELLS)
        if len(cells) != len(texts):
            raise BylineError("An edit of a notebook must stay within one cell.")
        changed = [
            cell
            if text == _joined(cell.get("source"))
            else cell | {"source": re.findall(r".*\n|.+", text)}
            for cell, text in zip(cells, texts, strict=True)
        ]
        indent = re.match(r"\s*\{\r?\n([ \t]*)", self.original)
        text = json.dumps(
            self.notebook | {"cells": changed},
            indent=indent[1] if indent else None,
            ensure_ascii=self.original.isascii() and "\\u" in self.original,
        )
        ending = self.original[len(self.original.rstrip()) :]
        return text.replace("\n", "\r\n" if "\r\n" in self.original else "\n") + ending


def _parse(text: str) -> dict[str, Any] | None:
    try:
        notebook = json.loads(text)
    except (ValueError, RecursionError):
        return None
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    is_sound = isinstance(cells, list) and all(isinstance(cell, dict) for cell in cells)
    return notebook if is_sound else None


def _output(output: dict[str, Any]) -> Iterator[Line]:
    forms = output.get("data") or {}
    text = _joined(output.get("text") or forms.get("text/plain"))
    if output.get("output_type") == "error":
        text = "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    text = _COLOUR.sub("", text).rstrip("\n")
    has_picture = any(form.startswith("image/") for form in forms)
    yield note("Output, with a picture that is not shown" if has_picture else "Output")
    if len(text) > _LONGEST_OUTPUT:
        half = _LONGEST_OUTPUT // 2
        yield Line(f"{text[:half]}\n[... cut ...]\n{text[-half:]}", text)
    elif text:
        yield words(text)


def _joined(text: object) -> str:
    return "".join(map(str, text)) if isinstance(text, list) else str(text or "")
