"""What Byline itself says on a channel. No I/O."""

from datetime import UTC, datetime

from byline.core.conversation import forms
from byline.core.conversation.approval import Answer, Approval, ApprovalDecision
from byline.core.text import duration, visible
from byline.server.reports.answers import decision_label

HELP = """Write, send a file or record a voice note, and the agent answers here. \
Reply to an earlier result to go on with that conversation.

/new begins a new conversation
/stop stops the work under way
/model shows the model, and /model NAME changes it
/help shows this"""
PAIRED = f"Paired. Only you can talk to Byline here.\n\n{HELP}"
READY = "Something is ready in Byline."
TEST = "This is a test from Byline. The channel works."
PRIVATE = "That conversation is private, so it can go on only on Byline's page."
NO_PRIVATE_CHAT = (
    "A private conversation cannot be held here, since this chat passes through another service. "
    "Your message went to no model. Begin one on Byline's page."
)
ABOUT_A_PRIVATE_FILE = (
    "That involves a private file, so it went to no model. Begin a private conversation on "
    "Byline's page."
)
STILL_ASKING = "That did not answer the question above, which is still waiting."
NO_LONGER_OPEN = "That question is no longer open."
NOTE_FOR_MODEL = (
    "The user is writing from a chat app, which shows your answers as plain text. A file that you "
    "made is sent to them if your answer names it."
)

_PLACES = {
    "page": " on the page",
    "terminal": " in the terminal",
    "api": " through the API",
    "editor": " in your editor",
    "voice": " by voice",
}
_LONGEST_QUESTION = 30_000  # Characters. Nobody reads more than that in a chat.


def question(approval: Approval, is_two_way: bool) -> tuple[str, list[Answer]]:
    """Its text, and the answers that it offers. Nothing can be allowed that is not shown whole."""
    text = "\n".join(map(visible, approval.question.split("\n")))
    left = datetime.fromisoformat(approval.expires) - datetime.now(UTC)
    expiry = f"It expires in {duration(max(left.total_seconds(), 1))}."
    if not is_two_way:
        return f"{text}\n\nAnswer on Byline's page. {expiry}", []
    if len(text) > _LONGEST_QUESTION:
        text = "The agent has a question that is too long to show here."
    elif approval.kind != forms.KIND:
        return f"{text}\n\n{expiry}", list(approval.answers)
    return f"{text}\n\nAnswer it on Byline's page, or deny it here. {expiry}", ["no"]


def outcome(approval: Approval | None, decision: ApprovalDecision | None) -> str:
    if not (approval and decision):
        return NO_LONGER_OPEN
    return f"{decision_label(approval, decision)}{_PLACES.get(decision.by, '')}."
