"""The `mail` tool's arguments, and the accounts that they may name."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from byline.agent.mail.deeds import Filing
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import BaseTool, Count
from byline.core.config.mail import MailAccount

Action = Literal[
    "folders", "search", "read", "thread", "attachment", "save", "draft", "send", "file"
]


class MailArguments(BaseTool):
    """What any action may be given."""

    action: Action
    account: str = ""
    id: str = ""
    folder: Annotated[str, Meta(description="A name, or inbox, sent, archive, junk…")] = ""
    words: Annotated[str, Meta(max_length=500)] = ""
    sender: Annotated[str, Meta(max_length=500)] = field(default="", name="from")
    to: tuple[str, ...] = ()
    subject: Annotated[str, Meta(max_length=900)] = ""
    since: date | None = None
    before: date | None = None
    unread: bool = False
    unanswered: bool = False
    flagged: bool = False
    after: Annotated[str, Meta(description="The id at which the last page ended")] = ""
    offset: Annotated[Count, Meta(description="The first line to show")] = 1
    number: Annotated[Count, Meta(description="Of an attachment")] = 1
    path: str = ""
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()
    text: str = ""
    files: Annotated[tuple[str, ...], Meta(description="Paths to attach")] = ()
    response: Literal["reply", "reply_all", "forward"] = "reply"
    ids: Annotated[tuple[str, ...], Meta(max_length=200)] = ()
    change: Filing | None = None
    create: Annotated[bool, Meta(description="Make the folder to move to")] = False


def loosened(given: dict[str, Any]) -> dict[str, Any]:
    """Models give one address where a list is asked for, and "" for what they leave out."""
    lists = ("to", "cc", "bcc", "files", "ids")
    return {
        name: [value] if name in lists and isinstance(value, str) else value
        for name, value in given.items()
        if value != ""
    }


def usable_accounts(runtime: SessionRuntime) -> dict[str, MailAccount]:
    """An ordinary session is not even told that a private one exists."""
    return {n: it for n, it in runtime.settings.mail.items() if runtime.private or not it.private}
