"""What the user has allowed on their own desktop, and when the agent may not act there at all."""

import shlex

from byline.agent import transcript
from byline.agent.approvals import Deed, Key
from byline.agent.entries import ApprovalDecided, ApprovalRequested, UserMessage
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.core.errors import BylineError
from byline.core.text import quotation
from byline.sandbox.user_desktop import stop
from byline.sandbox.user_desktop.apps import App
from byline.store.sessions.transcripts import time_of

_SHOWN = "The model will see its windows, and can click, type and paste your clipboard in them."
_STOPPED = (
    "The user has stopped you on their desktop. Your last action may be partly done. Do not look "
    "for another way: say how far you got, and end your turn."
)


class UseApp(Deed, frozen=True):
    """Seeing and operating one app on the user's desktop."""

    kind = "app"
    may_last = True

    identity: str
    name: str

    def subject(self) -> str:
        return self.identity

    def question(self) -> str:
        return f"Let the agent use {self.name} on your desktop?\n{self.terms()}"

    def terms(self) -> str:
        once = "If you allow it only once, that lasts until your next message."
        return f"{_SHOWN} {once} Its program is:\n{quotation(self.identity)}"


class UseUnconfinedApp(UseApp, frozen=True):
    """The same for an app that can reach anything, such as a terminal."""

    kind = "unconfined_app"
    may_last_for_good = False

    reach: str

    def terms(self) -> str:
        limit = "No sandbox applies, so no yes outlasts this conversation."
        return f"{self.reach} {limit}\n{super().terms()}"


class OpenApp(Deed, frozen=True):
    """Starting an installed app on the user's desktop, and using it for the rest of the turn."""

    kind = "open_app"

    command: tuple[str, ...]
    name: str
    reach: str
    consent: Key  # That of the `UseApp` which it stands for.

    def subject(self) -> str:
        return self.name

    def question(self) -> str:
        terms = " ".join(filter(None, [self.reach, _SHOWN, "That lasts until your next message."]))
        return (
            f"Open {self.name} on your desktop, and let the agent use it?\n{terms} This will run:\n"
            f"{quotation(shlex.join(self.command))}"
        )


def deed_for(app: App) -> UseApp:
    if app.reach:
        return UseUnconfinedApp(app.identity, app.name, app.reach)
    return UseApp(app.identity, app.name)


class TurnConsent:
    """A `Consent` for the turn under way. Nothing is kept that the user could since have undone."""

    def __init__(self, runtime: SessionRuntime) -> None:
        self._runtime = runtime
        self._began = ""

    async def follow(self, session: Session) -> None:
        """Before each call. Raises if that session's turn may not use the desktop."""
        if session.id != self._runtime.session:
            raise BylineError("A subagent cannot use the user's desktop.")
        turn = transcript.turn(session.entries)
        # Resuming a turn does not show that anybody has come to watch it.
        request = transcript.last(UserMessage, [*filter(transcript.is_request, session.entries)])
        is_away = request and (not request.attended or request.origin == "channel")
        if transcript.is_unattended(turn) or is_away:
            raise BylineError("The user's desktop can be used only while they are there to watch.")
        start = len(session.entries) - len(turn)
        began = await self._runtime.store.read(time_of, session.id, start)
        self._began = began or ""
        self._session = session
        self._has_private_paths = await self._runtime.has_private_paths()
        await self.check()

    async def check(self) -> None:
        if stop.is_stopped_since(self._runtime.home, self._began):
            raise BylineError(_STOPPED)
        if transcript.is_over(self._session.entries):
            raise BylineError("The turn has ended.")
        if waiting := await self._runtime.sessions_awaiting_approval():
            raise BylineError(
                "Nothing can be done on the user's desktop while a question of Byline's awaits "
                f"their answer, as one does in conversation {waiting[0]}."
            )

    def require_possible(self, app: App) -> None:
        if app.reach and self._has_private_paths:
            raise BylineError(
                f"{app.name} could show you the user's private files, so it cannot be allowed "
                "while they have any."
            )

    async def allows(self, app: App) -> bool:
        if app.reach and self._has_private_paths:
            return False
        # Whether an app has a terminal can change, and the wider consent covers both.
        wanted = {deed_for(app).key, (UseUnconfinedApp.kind, app.identity)}
        if wanted & self._allowed_once():
            return True
        for key in wanted:
            if await self._runtime.approvals.is_granted(key):
                return True
        return False

    def _allowed_once(self) -> set[Key]:
        turn = transcript.turn(self._session.entries)
        once = {
            it.approval
            for it in turn
            if type(it) is ApprovalDecided and it.decision.answer == "once"
        }
        asked = (it.approval for it in turn if type(it) is ApprovalRequested)
        return {
            tuple(it.details["consent"]) if it.kind == OpenApp.kind else (it.kind, it.subject)
            for it in asked
            if it.id in once
        }
