"""Putting a turn's approvals to the editor."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
from acp import Client, RequestError, schema

from byline.agent.details import FileChanged
from byline.core.conversation import forms
from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import BylineError
from byline.interfaces.acp import tool_calls
from byline.server.api.client import ApiClient
from byline.server.reports.answers import answer_labels
from byline.server.schemas import Decision

# The narrowest yes is first, since a client that answers unasked takes the first that fits.
_OPTIONS: dict[Answer, tuple[str, schema.PermissionOptionKind]] = {
    "once": ("Allow once", "allow_once"),
    "session": ("Allow {} for this session", "allow_always"),
    "always": ("Always allow {}", "allow_always"),
    "no": ("Deny", "reject_once"),
}


class PermissionRequests:
    """Each is asked in a task of its own, since another interface may answer it first."""

    def __init__(
        self, editor: Client, api: ApiClient, session: str, workspace: str, stop: Callable[[], None]
    ) -> None:
        self._editor, self._api, self._session = editor, api, session
        self._workspace, self._stop = workspace, stop
        self._open: dict[str, asyncio.Task[None]] = {}
        self._standalone: set[str] = set()  # Those that belong to no call, as the gate's do.

    async def ask(self, approval: Approval, call: str | None) -> None:
        shown = _as_call(approval, call or approval.id, self._workspace)
        if not call:
            self._standalone.add(approval.id)
            start = schema.ToolCallStart(
                tool_call_id=approval.id, title=shown.title or "", kind="other", status="pending"
            )
            await self._editor.session_update(self._session, start)
        self._open[approval.id] = asyncio.create_task(self._relay(approval, shown))

    async def settle(self, approval: str, answer: Answer) -> None:
        if task := self._open.pop(approval, None):
            task.cancel()  # The SDK tells the editor, if it has not answered.
        if approval in self._standalone:
            self._standalone.remove(approval)
            end = schema.ToolCallProgress(
                tool_call_id=approval, status="failed" if answer == "no" else "completed"
            )
            await self._editor.session_update(self._session, end)

    async def close(self) -> None:
        for approval in list(self._open):
            with suppress(ConnectionError):
                await self.settle(approval, "no")

    async def _relay(self, approval: Approval, shown: schema.ToolCallUpdate) -> None:
        subject = " ".join([*approval.kind.split("_"), *approval.subject.split()])[:80]
        offered = ("no",) if approval.kind == forms.KIND else approval.answers  # It shows no form.
        labels = {answer: label.format(subject) for answer, (label, _) in _OPTIONS.items()}
        labels["once"] = answer_labels(approval)["once"]
        options = [
            schema.PermissionOption(option_id=answer, name=labels[answer], kind=kind)
            for answer, (_, kind) in _OPTIONS.items()
            if answer in offered
        ]
        answer: Answer = "no"  # Also for an editor that fails, or picks what was not offered.
        with suppress(RequestError, ConnectionError, ValueError):
            outcome = (await self._editor.request_permission(self._session, shown, options)).outcome
            if not isinstance(outcome, schema.AllowedOutcome):
                self._stop()  # The protocol gives this outcome for a cancelled turn.
                return
            answer = next((it for it in offered if it == outcome.option_id), "no")
        with suppress(BylineError):  # It no longer waits, or the stream is about to end.
            await self._api.request("POST", "approvals", approval.id, body=Decision(answer))


def _as_call(approval: Approval, name: str, workspace: str) -> schema.ToolCallUpdate:
    """Some editors show only the title, so the question goes there too."""
    shown = schema.ToolCallUpdate(
        tool_call_id=name,
        title=_abridged(" ".join(approval.question.split())),
        content=[tool_calls.plain(approval.question)],
        raw_input=approval.details,
    )
    with suppress(msgspec.ValidationError):
        if (change := msgspec.convert(approval.details, FileChanged)).diff:
            shown.title = approval.question.partition("\n")[0]
            shown.content, shown.locations = tool_calls.changed(change, workspace)
    return shown


def _abridged(text: str) -> str:
    return text if len(text) <= 500 else f"{text[:500]}… (cut: see the details)"
