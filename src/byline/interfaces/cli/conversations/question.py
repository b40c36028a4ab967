"""An approval as the terminal puts it, and what an answer means. No I/O."""

from byline.core.conversation.approval import Answer, Approval

ANSWERS: dict[str, Answer] = {
    "y": "once", "yes": "once", "once": "once", "s": "session", "session": "session",
    "a": "always", "always": "always", "n": "no", "no": "no", "": "no",
}  # fmt: skip
_CHOICES = {"once": "[y] once", "session": "[s] for this session", "always": "[a] always"}


def answer_in(text: str, asked: Approval) -> Answer:
    answer = ANSWERS.get(text.lower(), "no")
    return answer if answer in asked.answers else "no"


def choices_of(asked: Approval) -> str:
    offered = [words for answer, words in _CHOICES.items() if answer in asked.answers]
    return ", ".join([*offered, "[N] no:"]) if len(offered) > 1 else "[y/N]"


def diff_in(asked: Approval) -> str:
    diff = asked.details.get("diff")
    return diff if isinstance(diff, str) else ""
