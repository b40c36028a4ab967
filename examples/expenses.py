"""A tool with its own approval and summary. See docs/add-a-tool.md."""

from contextlib import suppress
from typing import Annotated

from msgspec import Meta

from byline.agent.approvals import Deed
from byline.agent.tools.base import BaseTool, ToolContext, ToolOutput, Toolset, Words, from_files

BOOK = "expenses.md"


class RecordExpense(Deed, frozen=True):
    """One line in the user's book of expenses."""

    kind = "expense"

    dollars: float
    item: str

    def subject(self) -> str:
        return self.item

    def question(self) -> str:
        return f"Record ${self.dollars:,.2f} for {self.item}?"


class AddExpense(BaseTool):
    """Add a line to the user's book of expenses, if they approve."""

    tool_name = "expense"

    dollars: Annotated[float, Meta(gt=0)]
    item: Words

    def summary(self) -> str:
        return f"${self.dollars:,.2f} for {self.item}"

    async def authorize(self, context: ToolContext) -> None:
        await context.require(RecordExpense(self.dollars, self.item))

    async def execute(self, context: ToolContext) -> ToolOutput:
        async with context.runtime.sandbox(writes=True) as sandbox:
            earlier = b""
            with suppress(FileNotFoundError):
                earlier = sandbox.read(BOOK)
            sandbox.write(BOOK, earlier + f"- {self.summary()}\n".encode())
            return ToolOutput("Recorded.", sources=from_files(sandbox.locate(BOOK)))


class ExpenseTools(Toolset):
    """The tool for expenses."""

    tools = (AddExpense,)
