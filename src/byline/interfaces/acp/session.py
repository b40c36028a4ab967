"""One session, as an editor holds it through the API."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import msgspec
from acp import Client, RequestError, schema

from byline.core.errors import BylineError, Conflict, UsageError
from byline.core.sandbox_kind import SandboxKind
from byline.core.system.tasks import uninterrupted
from byline.interfaces.acp import markdown, prompts, settings, updates
from byline.interfaces.acp.permissions import PermissionRequests
from byline.server import events
from byline.server.api.client import ApiClient, NumberedEvent
from byline.server.reports.bylines import bylines
from byline.server.schemas import (
    NewMessage,
    NewMode,
    NewModel,
    Sent,
    SessionDetail,
    StopReason,
    TurnResult,
)
from byline.server.sessions.messages import split_private_command

Stream = AsyncIterator[NumberedEvent]

_STOP_REASONS: dict[StopReason | None, schema.StopReason] = {
    None: "end_turn",
    "cancelled": "cancelled",
    "length": "max_tokens",
    "limit": "max_turn_requests",
    "refusal": "refusal",
}
_INTERNAL_ERROR = -32603


class EditorSession:
    """It follows the session's events during a prompt. What came between two is shown first."""

    def __init__(
        self,
        editor: Client,
        api: ApiClient,
        detail: SessionDetail,
        workspace: str,
        sandbox: SandboxKind | None,
    ) -> None:
        """`workspace` is the folder by the editor's name for it, which may pass through a link."""
        self.id, self.detail = detail.id, detail  # As the editor was last told.
        self.notices: list[str] = []  # For the next prompt, since an editor shows none before it.
        self._editor, self._api, self._workspace, self._sandbox = editor, api, workspace, sandbox
        self._translator = updates.Translator(self.id, workspace, secrets.token_hex(3))
        self._position = 0  # The id of the last stored event that was shown.
        self._uncredited: int | None = None  # The start of a turn whose byline is still to come.
        self._credited: set[str] = set()  # Receipts.
        self._stopping: asyncio.Event | None = None  # Set up for as long as a prompt lasts.

    @property
    def is_busy(self) -> bool:
        return self._stopping is not None

    async def skip_history(self) -> None:
        self._position = self.detail.length
        turn = await self._turn()
        self._credited = {it.id for it in (*turn.bylines, *turn.shadows)}

    async def replay(self) -> None:
        async with self._api.numbered_events(self.id, self._position, attend=False) as stream:
            await self._catch_up(stream, None)

    async def prompt(
        self, blocks: Sequence[prompts.Block], privately: bool
    ) -> schema.PromptResponse:
        if self.is_busy:
            raise Conflict("A prompt is under way in this session. Cancel it, or wait for it.")
        self._stopping = stopping = asyncio.Event()
        try:
            text, attachments = await asyncio.to_thread(prompts.compose, blocks, self._workspace)
            is_only_the_command = split_private_command(text) == "" and not attachments
            if privately or is_only_the_command:
                await self._post("private")
            if is_only_the_command:
                await self.send(updates.aside("This session is now private."))
                return schema.PromptResponse(stop_reason="end_turn")
            if text.strip() == "/compact":
                return await self._compact(stopping)
            said = None if text.strip() == "/continue" else text
            return await self._take_turn(NewMessage(said, attachments, self._sandbox), stopping)
        finally:
            self._stopping = None

    def cancel(self) -> None:
        if self._stopping:
            self._stopping.set()

    async def configure(self, option: str, value: object) -> None:
        if option == "mode":
            await self._post("mode", NewMode(mode := settings.mode_named(value)))
            self.detail = msgspec.structs.replace(self.detail, mode=mode)
        elif option == "model" and isinstance(value, str):
            model = None if value == settings.DEFAULT_MODEL else value
            await self._post("model", NewModel(model, "editor"))
            # In mid-turn, the session reports it only once the next call is due.
            self.detail = msgspec.structs.replace(self.detail, model=model)
        else:
            raise UsageError("The options are `mode` and `model`, and each takes a name.")

    async def config_options(self) -> list[settings.ConfigOption]:
        models = await self._api.get(dict[str, str], "model-choices")
        return settings.config_options(self.detail, models)

    async def send(self, update: updates.Update) -> None:
        await self._editor.session_update(self.id, update)

    async def _take_turn(
        self, message: NewMessage, stopping: asyncio.Event
    ) -> schema.PromptResponse:
        async with self._attending() as (stream, permissions), self._stopped_if_abandoned():
            posting = self._api.post(Sent, "sessions", self.id, "messages", body=message)
            sent = await uninterrupted(posting)
            await self._follow(stream, permissions, stopping, has_begun=not sent.began)
        turn = await self._turn(self._uncredited)
        meta = await self._credit(turn)
        await self._report_changes()
        reason = "cancelled" if stopping.is_set() else _STOP_REASONS.get(turn.stop_reason)
        if reason is None or turn.state == "interrupted":
            raise RequestError(_INTERNAL_ERROR, turn.error or "The turn was cut short.", meta)
        return schema.PromptResponse(stop_reason=reason, field_meta=meta)

    async def _compact(self, stopping: asyncio.Event) -> schema.PromptResponse:
        async with self._attending() as (stream, permissions), self._stopped_if_abandoned():
            before = self._position
            await uninterrupted(self._post("compact"))
            await self._follow(stream, permissions, stopping, has_begun=False)
        meta = await self._credit(turn := await self._turn())
        await self._report_changes()
        if stopping.is_set():
            return schema.PromptResponse(stop_reason="cancelled", field_meta=meta)
        if self._position == before:
            raise RequestError(_INTERNAL_ERROR, turn.error or "No summary was made.", meta)
        return schema.PromptResponse(stop_reason="end_turn", field_meta=meta)

    @asynccontextmanager
    async def _attending(self) -> AsyncIterator[tuple[Stream, PermissionRequests]]:
        async with AsyncExitStack() as stack:
            following = self._api.numbered_events(self.id, self._position, attend=True)
            stream = await stack.enter_async_context(following)
            permissions = PermissionRequests(
                self._editor, self._api, self.id, self._workspace, self.cancel
            )
            stack.push_async_callback(permissions.close)
            await self._catch_up(stream, permissions)
            while self.notices:
                await self.send(updates.aside(self.notices.pop(0)))
            yield stream, permissions

    @asynccontextmanager
    async def _stopped_if_abandoned(self) -> AsyncIterator[None]:
        """An editor that has gone, or has dropped its request, must leave no agent at work."""
        try:
            yield
        except (asyncio.CancelledError, ConnectionError):
            with suppress(BylineError):
                await uninterrupted(self._post("cancel"))
            raise

    async def _catch_up(self, stream: Stream, permissions: PermissionRequests | None) -> None:
        async for number, event in stream:
            if isinstance(event, events.StatusEvent):
                if self._uncredited and not event.running:
                    await self._credit(await self._turn(self._uncredited))
                break
            # Text that is not yet stored is sent again at each connection.
            if permissions or number:
                await self._show(number, event, permissions, is_echo=False)
        await self._report_changes()

    async def _follow(
        self,
        stream: Stream,
        permissions: PermissionRequests,
        stopping: asyncio.Event,
        has_begun: bool,
    ) -> None:
        """Until the turn ends. Before it has begun, an earlier one's end may still come."""

        async def stop_when_asked() -> None:
            await stopping.wait()
            with suppress(BylineError):
                await self._post("cancel")

        watcher = asyncio.create_task(stop_when_asked())
        try:
            async for number, event in stream:
                if not isinstance(event, events.StatusEvent):
                    is_echo = isinstance(event, events.MessageEvent) and event.origin == "editor"
                    await self._show(number, event, permissions, is_echo)
                    if isinstance(event, events.ModeEvent | events.ModelEvent):
                        await self._report_changes()
                elif has_begun and not event.running:
                    return
                else:
                    has_begun |= event.running
        finally:
            watcher.cancel()

    async def _show(
        self,
        number: int | None,
        event: events.SessionEvent,
        permissions: PermissionRequests | None,
        is_echo: bool,
    ) -> None:
        is_request = isinstance(event, events.MessageEvent) and not event.steers
        if number and (is_request or isinstance(event, events.ResumedEvent)):
            if self._uncredited:
                await self._credit(await self._turn(self._uncredited))
            self._uncredited = number
        self._position = number or self._position
        for update in () if is_echo else self._translator.translate(event):
            await self.send(update)
        if permissions and isinstance(event, events.ApprovalEvent):
            await permissions.ask(event.approval, self._translator.asker(event.approval.id))
        elif permissions and isinstance(event, events.DecidedEvent):
            await permissions.settle(event.approval, event.answer)

    async def _credit(self, turn: TurnResult) -> dict[str, Any]:
        """Shows the byline of the calls that have had none, and gives it as `_meta`."""
        own = [it for it in turn.bylines if it.id not in self._credited]
        shadows = [it for it in turn.shadows if it.id not in self._credited]
        self._credited.update(it.id for it in (*own, *shadows))
        self._uncredited, lines = None, list(bylines([*own, *shadows]))
        byline = {"text": "\n".join(lines), "receipts": own, "shadows": shadows}
        meta = {"byline": msgspec.to_builtins(byline)}
        if lines:
            chunk = updates.say(markdown.footer(lines))
            chunk.field_meta = meta
            await self.send(chunk)
        return meta

    async def _report_changes(self) -> None:
        old, new = self.detail, await self._api.get(SessionDetail, "sessions", self.id)
        self.detail = new
        if new.mode != old.mode:
            await self.send(schema.CurrentModeUpdate(current_mode_id=new.mode))
        if (new.mode, new.model) != (old.mode, old.model):
            await self.send(schema.ConfigOptionUpdate(config_options=await self.config_options()))
        if new.title != old.title:
            await self.send(schema.SessionInfoUpdate(title=new.title, updated_at=new.updated))
        if new.context:
            cost = schema.Cost(amount=new.cost, currency="USD")
            await self.send(schema.UsageUpdate(used=new.tokens, size=new.context, cost=cost))

    async def _turn(self, start: int | None = None) -> TurnResult:
        query = {"start": str(start)} if start else {}
        return await self._api.get(TurnResult, "sessions", self.id, "turn", **query)

    async def _post(self, what: str, body: object = None) -> None:
        await self._api.request("POST", "sessions", self.id, what, body=body)
