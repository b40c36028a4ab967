"""The changes that a tool call would make, as ask mode puts them to the user."""

import hashlib
import textwrap
from typing import Any, Self

import msgspec

from byline.agent import diffs
from byline.agent.approvals import Deed
from byline.agent.exposure.programs import names
from byline.core.text import plural

_LONGEST_SUBJECT = 200


class Proposal(Deed, frozen=True):
    """A change. An answer can cover the session, but not every session: that is a mode."""

    may_last = True
    may_last_for_good = False


class ProposedEdit(Proposal, frozen=True):
    """New contents for a file. If the file changes before the answer, the user is asked again."""

    kind = "edit"

    path: str  # From the workspace, with links followed.
    diff: str  # Unified, from its first "@@" line.
    added: int
    removed: int
    omitted: str | None  # Why there is no diff: "binary" or "too_large".
    size: int  # In bytes, afterwards.
    before: str | None  # SHA-256, or None for a new file.
    after: str

    @classmethod
    def of(cls, path: str, before: bytes | None, after: bytes) -> Self:
        found = diffs.compare(before or b"", after)
        old = None if before is None else hashlib.sha256(before).hexdigest()
        shown = found.text, found.added, found.removed, found.omitted
        return cls(names([path])[0], *shown, len(after), old, hashlib.sha256(after).hexdigest())

    def subject(self) -> str:
        return "files"

    def question(self) -> str:
        verb = "Create" if self.before is None else "Change"
        if self.omitted:
            why = "not text" if self.omitted == "binary" else "too large to show"
            return f"{verb} {self.path}? It is {why}, and will have {plural(self.size, 'byte')}."
        return f"{verb} {self.path} (+{self.added} -{self.removed})?\n{self.diff}".rstrip("\n")


class ProposedCommand(Proposal, frozen=True):
    """A command that is let write in the workspace. Without approval it can run read-only."""

    kind = "write_command"

    command: str
    keeps_running: bool = False
    was_tried: bool = False  # It has run read-only, and was kept from writing.

    def subject(self) -> str:
        if len(self.command) <= _LONGEST_SUBJECT:
            return self.command
        digest = hashlib.sha256(self.command.encode()).hexdigest()
        return f"{self.command[:_LONGEST_SUBJECT]}… {digest}"

    def question(self) -> str:
        if self.was_tried:
            words = "This ran read-only and tried to write. Run it again, and let it change files?"
        elif self.keeps_running:
            words = "Start this, and let it change files for as long as it runs?"
        else:
            words = "Run this, and let it change files?"
        return f"{words}\n{textwrap.indent(self.command, '  | ', lambda _: True)}"


class ProposedCall(Proposal, frozen=True):
    """A call of any other tool that changes something."""

    kind = "tool"

    tool: str
    arguments: dict[str, Any]

    def subject(self) -> str:
        return self.tool

    def question(self) -> str:
        shown = msgspec.json.format(msgspec.json.encode(self.arguments).decode())
        return f"Use {self.tool}, which changes things, with these arguments?\n{shown}"


KINDS = (ProposedEdit.kind, ProposedCommand.kind, ProposedCall.kind)
