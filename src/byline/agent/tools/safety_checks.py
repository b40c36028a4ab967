"""Providers' warnings about a call of the `computer` tool, which go to the user."""

from collections.abc import Sequence

from byline.agent.approvals import Deed
from byline.agent.tools.base import ToolContext
from byline.core.computer import SafetyCheck
from byline.core.text import quotation


class AcknowledgeWarnings(Deed, frozen=True):
    """Going on with a call that the model's provider has warned about."""

    kind = "safety_check"

    checks: tuple[SafetyCheck, ...]
    action: str

    def subject(self) -> str:
        return ", ".join(check.code or check.id for check in self.checks)

    def question(self) -> str:
        warnings = "\n".join(quotation(it.message or it.code or it.id) for it in self.checks)
        return f"The model's provider warns about this action: {self.action}\n{warnings}\nGo on?"


async def confirm(checks: Sequence[SafetyCheck], action: str, context: ToolContext) -> None:
    """For `authorize`."""
    if checks:
        await context.require(AcknowledgeWarnings(tuple(checks), action))
