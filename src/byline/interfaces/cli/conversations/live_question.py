"""A question that waits above the editor, and what it leaves in the scrollback. No I/O."""

from dataclasses import dataclass

from rich.text import Text

from byline.core.conversation.approval import Answer, Approval, ApprovalDecision
from byline.core.text import QUOTE
from byline.interfaces.cli.conversations.form_entry import FormEntry
from byline.interfaces.cli.conversations.question import choices_of, diff_in
from byline.interfaces.cli.terminal.diffs import diff_lines
from byline.interfaces.cli.terminal.output import one_line
from byline.interfaces.cli.terminal.styled import plain, wrapped

_DRAFT_FIRST = "Send or clear your message (Ctrl-U), and then answer."


@dataclass
class LiveQuestion:
    """An open approval."""

    approval: Approval
    behind_draft: bool  # A message was being typed, and the rest of that is no answer.
    is_printed: bool = False  # It was too tall to be shown whole, so it is in the scrollback.
    form: FormEntry | None = None  # Once the user has agreed to fill it in.

    def body(self, width: int) -> list[Text]:
        rows = [Text()]
        for line in self._words.split("\n"):
            # Each row of a quotation keeps its mark, or a long one could pass for Byline's words.
            mark = QUOTE if line.startswith(QUOTE) else ""
            rows += wrapped(plain(line.removeprefix(mark), "yellow"), width, mark, mark)
        diff = diff_lines(diff_in(self.approval))
        return [*rows, *(row for line in diff for row in wrapped(line, width))]

    def lines(self, width: int) -> list[Text]:
        choices = _DRAFT_FIRST if self.behind_draft else choices_of(self.approval)
        choices = self.form.prompt if self.form else choices
        brief = [Text(), Text(one_line(self._words, width), "yellow")]
        body = brief if self.is_printed else self.body(width)
        return body + wrapped(Text(choices, "bold yellow"), width)

    def answered_here(self, answer: Answer) -> str:
        return f"{ApprovalDecision(answer, 'terminal').in_words}: {self._subject}"

    def ended_elsewhere(self, answer: Answer) -> str:
        if answer == "no":  # Denied elsewhere, withdrawn or expired.
            return f"The question no longer stands, and nothing was allowed: {self._subject}"
        return f"{ApprovalDecision(answer, 'api').in_words}, elsewhere: {self._subject}"

    @property
    def _words(self) -> str:
        """A question ends with its diff, for interfaces that show only text."""
        if self.form:
            return self.form.text
        return self.approval.question.removesuffix(diff_in(self.approval).rstrip("\n")).rstrip()

    @property
    def _subject(self) -> str:
        asked = self.approval
        about = asked.details.get("path", asked.subject)
        return one_line(f"{asked.kind.replace('_', ' ')} {about}", 80)
