"""What every tool takes and gives."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from byline.agent.entries import Sources, ToolFinished
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.core.conversation import Image, ToolCall, ToolResult
from byline.core.conversation.approval import Kind
from byline.core.errors import BylineError
from byline.sandbox.process import CommandLimits

DENIED = "The user did not allow this"

Count = Annotated[int, Meta(ge=1)]
Words = Annotated[str, Meta(min_length=1)]


@dataclass(frozen=True)
class ToolContext:
    runtime: SessionRuntime
    session: Session
    limits: CommandLimits

    async def require(self, kind: Kind, subject: str, question: str) -> None:
        answer = await self.runtime.approvals.ask(kind, subject, question)
        if answer in ("no", None):
            why = "They said no." if answer else "They were not there to ask."
            raise BylineError(f"{DENIED} ({kind} {subject[:100]}). {why}")

    def require_ordinary(self, what: str) -> None:
        if self.runtime.private:
            raise BylineError(f"A private session has no {what}.")


class ToolOutput(Struct, frozen=True):
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    sources: Sources = Sources()

    def answering(self, call: ToolCall, seconds: float = 0) -> ToolFinished:
        text = self.text.encode(errors="replace").decode()  # A file's name may not be UTF-8.
        result = ToolResult(call.id, text, self.is_error, self.images)
        return ToolFinished(result, seconds, sources=self.sources)


class Action(Struct, forbid_unknown_fields=True):
    async def authorize(self, context: ToolContext) -> None:
        """Raises if the action may not begin."""

    async def execute(self, context: ToolContext) -> ToolOutput:
        raise NotImplementedError


def names(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.fsencode(path).decode(errors="replace") for path in paths))


def from_files(*paths: Path) -> Sources:
    return Sources(files=names(paths))
