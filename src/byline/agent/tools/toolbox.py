"""Installing the libraries for documents and charts when a command first needs them."""

import re

from msgspec.structs import replace

from byline.agent import transcript
from byline.agent.details import CommandEnded
from byline.agent.entries import AssistantMessage, Entry, SystemPrompt
from byline.agent.projections import project
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import Offer, Recipient, ToolContext, ToolOutput, Toolset
from byline.core.errors import BylineError
from byline.sandbox.backends.base import Backend
from byline.sandbox.toolbox.install import LIBRARIES, install_if_needed

_PROMPT = (
    "Outside a virtual environment, python3 has docx, openpyxl, pptx, reportlab, pypdf and "
    "matplotlib: import them, with no pip."
)
_NAMES = "|".join(LIBRARIES)
# In a call's JSON, where a newline is a backslash and an n.
_IMPORT = re.compile(rf"(?:from |import (?:[\w.]+(?: as \w+)?, ?){{0,9}})({_NAMES})\b")
_NOT_FOUND = re.compile(rf"No module named '({_NAMES})'")
_NO_GLYPH = re.compile(r"UserWarning: Glyph \d+ .* missing from")
_BOXES = (
    "[The chart shows boxes in place of those characters. Set font.family to a font that has "
    "them (see matplotlib.font_manager.get_font_names()), or label it in English and say so.]"
)
_INSTALLED = "[Byline has now installed that library. Run the command again.]"
_LATER = "When there is a network, `byline sandbox toolbox` installs them."


class _Imported:
    def __init__(self) -> None:
        self.names: set[str] = set()

    def add(self, position: int, entry: Entry) -> None:
        for call in entry.message.calls if type(entry) is AssistantMessage else ():
            self.names.update(_IMPORT.findall(call.arguments))


class Toolbox(Toolset):
    """It has no tools, and watches the calls of others."""

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self._checked: set[str] = set()
        self._has_failed = False

    async def offer(self, recipient: Recipient) -> Offer:
        return Offer(paragraphs=[_PROMPT]) if self._backend and not recipient.small else Offer()

    async def before_call(self, context: ToolContext) -> None:
        if "python3" not in context.call.arguments:
            return
        # It may run a script that an earlier call wrote.
        earlier = project(_Imported, transcript.turn(context.session.entries)).names
        await self._provide(earlier.union(_IMPORT.findall(context.call.arguments)))

    async def after_call(self, context: ToolContext, output: ToolOutput) -> ToolOutput:
        if not isinstance(output.details, CommandEnded):
            return output
        missing = set(_NOT_FOUND.findall(output.text))
        if await self._provide(missing):
            return replace(output, text=f"{output.text}\n{_INSTALLED}")
        if missing and self._has_failed:
            return replace(output, text=f"{output.text}\n[Byline could not fetch it. {_LATER}]")
        if _NO_GLYPH.search(output.text) and not _is_small(context):
            return replace(output, text=f"{output.text}\n{_BOXES}")
        return output

    @property
    def _backend(self) -> Backend | None:
        """A virtual machine installs what it needs for itself."""
        return None if self.runtime.kind == "vm" else self.runtime.backend

    async def _provide(self, modules: set[str]) -> bool:
        """Whether the toolbox was installed just now."""
        runtime, backend = self.runtime, self._backend
        if not backend or self._has_failed or modules <= self._checked:
            return False
        self._checked |= modules
        try:
            boundary = runtime.privacy.boundary
            return await install_if_needed(backend, boundary, sorted(modules), runtime.tell)
        except (BylineError, OSError) as error:
            self._has_failed = True
            runtime.warn(f"{error}\n{_LATER}")
            return False


def _is_small(context: ToolContext) -> bool:
    prompt = transcript.last(SystemPrompt, context.session.entries)
    return bool(prompt and prompt.small)
