"""The agent's checklist for the work in hand."""

from typing import Annotated

from msgspec import Meta

from byline.agent.details import Checklist
from byline.agent.tools.base import BaseTool, ToolContext, ToolOutput, Toolset, Words


class Plan(BaseTool):
    """Show the user your plan for work of several steps. Call it again as you finish them."""

    tool_name = "plan"
    tool_kind = "think"
    is_read_only = True

    steps: Annotated[list[Words], Meta(min_length=1)]
    done: Annotated[int, Meta(ge=0, description="How many of them are finished")] = 0

    async def execute(self, context: ToolContext) -> ToolOutput:
        steps = tuple(" ".join(step.split()) for step in self.steps)
        lines = [f"- [x] {step}" for step in steps[: self.done]]
        lines += [f"- [ ] {step}" for step in steps[self.done :]]
        return ToolOutput("\n".join(lines), details=Checklist(steps, min(self.done, len(steps))))


class PlanTools(Toolset):
    """The tool for plans."""

    tools = (Plan,)
