"""What the agent knows beyond this conversation: its memory, and past sessions."""

import asyncio
from datetime import date
from typing import Annotated

from msgspec import Meta

from byline.agent import history
from byline.agent.approvals import Deed
from byline.agent.context.memory import PROMPT_BYTES, SMALL_PROMPT_BYTES, Memory
from byline.agent.entries import Sources
from byline.agent.exposure.programs import names
from byline.agent.runtime import SessionRuntime
from byline.agent.tools import recall
from byline.agent.tools.base import (
    BaseTool,
    Offer,
    Recipient,
    ToolContext,
    ToolOutput,
    Toolset,
    Words,
    from_files,
)
from byline.core.text import quotation

_HEADING = "From your memory:\n"


class KeepNote(Deed, frozen=True):
    """A note by a model that has read mail. Later conversations would take it as the user's."""

    kind = "note"

    text: str
    replaces: str

    def subject(self) -> str:
        return self.text

    def question(self) -> str:
        words = "This conversation has read mail. Remember this for later ones?"
        words += f"\n{quotation(self.text)}"
        if self.replaces:
            words += f"\nIt replaces the note with these words:\n{quotation(self.replaces)}"
        return words


class Remember(BaseTool):
    """Keep a lasting fact or wish of the user's for later sessions, in one sentence."""

    tool_name = recall.REMEMBER
    for_subagents = False

    text: Words
    replaces: Annotated[str, Meta(description="Words of an old note that this outdates")] = ""

    def summary(self) -> str:
        return self.text

    async def authorize(self, context: ToolContext) -> None:
        if not context.runtime.approvals.settings_count:
            await context.require(KeepNote(self.text, self.replaces))

    async def execute(self, context: ToolContext) -> ToolOutput:
        memory = context.runtime.get(MemoryTools).memory
        if self.replaces:
            memory.discard(self.replaces)
        path = memory.remember(self.text, context.runtime.session, date.today())
        return ToolOutput("Remembered.", sources=from_files(path))


class Recall(BaseTool):
    """Search your memory and past conversations by words."""

    tool_name = "recall"
    tool_kind = "search"
    is_read_only = True

    query: Words

    def summary(self) -> str:
        return self.query

    async def execute(self, context: ToolContext) -> ToolOutput:
        runtime = context.runtime
        places = runtime.store.database, runtime.get(MemoryTools).memory, runtime.privacy
        text, sources = await asyncio.to_thread(
            recall.recall, self.query, *places, context.session.id
        )
        return ToolOutput(history.abridged(text, context.limits.output), sources=sources)


class MemoryTools(Toolset):
    """The tools for memory, and its latest notes in the prompt."""

    tools = (Remember, Recall)

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self.memory = Memory(runtime.home.memory, runtime.private)

    async def offer(self, recipient: Recipient) -> Offer:
        budget = SMALL_PROMPT_BYTES if recipient.small else PROMPT_BYTES
        paragraphs, sources = await asyncio.to_thread(self._notes, budget)
        return Offer((await super().offer(recipient)).tools, paragraphs, sources)

    def _notes(self, budget: int) -> tuple[list[str], Sources]:
        database = self.runtime.store.database
        is_barred = recall.barring(database, self.runtime.privacy)
        is_private, notes = recall.private_test(database, self.runtime.privacy), {}
        for path, text in self.memory.digest(budget, is_barred):
            if not is_barred(path):
                notes[path] = "\n".join(line for line in text.split("\n") if not is_private(line))
        quoted = recall.noted("".join(notes.values()), database, self.memory)
        return [_HEADING + text for text in notes.values()], Sources(names(notes), quoted=quoted)


def without_memory(system: str) -> str:
    """Models write the memory, so it may be barred where the rest of a prompt is not."""
    return system.partition(f"\n\n{_HEADING}")[0]
