"""What every tool takes and gives."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from byline.agent.entries import Ran, Sources
from byline.agent.runtime import Workshop
from byline.agent.session import Session
from byline.core.conversation import Image, ToolCall, ToolResult
from byline.core.conversation.approval import Kind
from byline.core.errors import BylineError
from byline.sandbox.process import CommandLimits

DENIED = "The user did not allow this"

Count = Annotated[int, Meta(ge=1)]
Words = Annotated[str, Meta(min_length=1)]


@dataclass(frozen=True)
class Job:
    workshop: Workshop
    session: Session
    limits: CommandLimits

    async def require(self, kind: Kind, subject: str, question: str) -> None:
        answer = await self.workshop.approvals.ask(kind, subject, question)
        if answer in ("no", None):
            why = "They said no." if answer else "They were not there to ask."
            raise BylineError(f"{DENIED} ({kind} {subject[:100]}). {why}")

    def require_ordinary(self, what: str) -> None:
        if self.workshop.private:
            raise BylineError(f"A private session has no {what}.")


class Output(Struct, frozen=True):
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    sources: Sources = Sources()

    def answering(self, call: ToolCall, seconds: float = 0) -> Ran:
        text = self.text.encode(errors="replace").decode()  # A file's name may not be UTF-8.
        result = ToolResult(call.id, text, self.is_error, self.images)
        return Ran(result, seconds, sources=self.sources)


class Action(Struct, forbid_unknown_fields=True):
    async def ask_leave(self, job: Job) -> None:
        """Raises if the action may not begin."""

    async def perform(self, job: Job) -> Output:
        raise NotImplementedError


def names(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.fsencode(path).decode(errors="replace") for path in paths))


def from_files(*paths: Path) -> Sources:
    return Sources(files=names(paths))
