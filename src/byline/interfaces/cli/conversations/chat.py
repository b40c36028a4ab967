"""The body of `byline chat`."""

import sys
from contextlib import suppress
from pathlib import Path

from byline.core.config import Home, load_settings
from byline.core.config.keys import obstacle
from byline.core.errors import BylineError, UsageError, describe, did_you_mean
from byline.core.system.files import expand
from byline.interfaces.cli.conversations import reports
from byline.interfaces.cli.conversations.bylines import write_bylines
from byline.interfaces.cli.conversations.changes import change_summary
from byline.interfaces.cli.conversations.client import ChatClient, Options, open_chat
from byline.interfaces.cli.conversations.frontend import Arguments, Frontend
from byline.interfaces.cli.conversations.frontends import open_frontend
from byline.interfaces.cli.conversations.mentions import unquoted
from byline.interfaces.cli.conversations.meter import read_meter
from byline.interfaces.cli.conversations.slash_commands import COMMANDS, MODES, split_command
from byline.interfaces.cli.conversations.undo import undo_and_report
from byline.interfaces.cli.models.names import usable_name, warn_if_unlisted
from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.output import (
    can_redraw,
    complain,
    is_interactive,
    local_time,
    one_line,
    say,
    warn,
    write,
)
from byline.interfaces.cli.terminal.suggestion import Suggestion
from byline.llm.routing import Choice, choose, resolve
from byline.llm.routing.names import known_names, models_of
from byline.server.api.client import DaemonGone
from byline.server.schemas import SessionSummary, TurnDiff, UndoRequest


async def chat_loop(options: Options, attached: list[Path]) -> int:
    all_succeeded = True
    if options.model:
        usable_name(options.model, load_settings(Home.locate().config))
    async with open_chat(options, may_ask=is_interactive()) as chat:
        async with open_frontend(chat) as frontend:
            handler = InputHandler(chat, frontend, attached)
            await handler.introduce_session()
            say(f"Working in {chat.workspace}. /help lists the commands.")
            while True:
                try:
                    all_succeeded &= await handler.handle(await frontend.read())
                except EOFError:
                    break
                except DaemonGone:
                    raise
                except (BylineError, OSError) as error:
                    complain(describe(error))
                    all_succeeded = False
        if chat.session:
            say(f"To come back: byline chat --session {chat.session}")
    return 0 if all_succeeded or sys.stdin.isatty() else 1  # A person has seen what went wrong.


class InputHandler:
    """Acts on what the user enters: a message, or a /command."""

    def __init__(self, chat: ChatClient, frontend: Frontend, attached: list[Path]) -> None:
        self._chat, self._frontend, self._attached = chat, frontend, attached
        self._is_live = can_redraw()
        self._changes: TurnDiff | None = None  # The latest that the user knows of.
        models = known_names(load_settings(chat.home.config)) if self._is_live else []
        arguments: Arguments = {
            "/model": lambda: models,
            "/mode": lambda: MODES,
            "/revert": self._changed_files,
            "/diff": lambda: ["all", *self._changed_files()],
        }
        frontend.offer_commands(self.handle, arguments)

    async def introduce_session(self) -> None:
        if detail := await self._chat.detail():
            say(f"Going on with session {detail.id}: {one_line(detail.title, 60)}")
            await self._frontend.show_earlier()
            await self._note_changes()
            if detail.running:
                say("It is at work. /continue follows it, and a message steers it.")

    async def handle(self, entered: Entered) -> bool:
        """Returns False if a turn ended without an answer."""
        chat = self._chat
        match split_command(entered):
            case None:
                return await self._send(entered.text, entered)
            case "/model", "":
                say(f"The model is {(await self._choice()).requested}.")
            case "/model", typed:
                await self._change_model(typed)
            case "/mode", typed:
                await self._mode(typed.lower())
            case "/status", _:
                await reports.show_status(chat)
            case "/diff", typed:
                await reports.show_diff(chat, self._path_name(typed))
            case "/revert", typed:
                await self._revert(self._path_name(typed))
            case "/undo" | "/redo" as which, _:
                wanted = UndoRequest(chat.workspace, redo=which == "/redo", session=chat.session)
                await self._undo(wanted)
            case "/attach", typed:
                self._attach(typed)
            case "/seen", "":
                await reports.show_seen(chat)
            case "/seen", typed:
                await reports.show_who_saw(chat.workspace / expand(self._path_name(typed)))
            case "/private", text:
                await self._go_private()
                return await self._send(text, entered)
            case "/plan", _:
                detail = await chat.detail()
                write((detail and detail.plan) or "The agent has made no plan.")
            case "/compact", _:
                return await self._compact()
            case "/good" | "/bad" as which, _:
                await self._rate("up" if which == "/good" else "down")
            case "/continue", _:
                if not (detail := await chat.detail()) or not detail.unfinished:
                    raise UsageError("Nothing is unfinished.")
                return await self._turn(None, [])
            case "/resume", typed:
                await self._resume(typed)
            case "/new", text:
                await self._start_afresh()
                return await self._send(text, entered)
            case "/help", _:
                reports.show_help()
            case "/exit" | "/quit", _:
                raise EOFError
            case other, _:
                raise UsageError(f"There is no command {other}.{did_you_mean(other, COMMANDS)}")
        return True

    async def _send(self, text: str, entered: Entered) -> bool:
        if not text:
            return True
        attached, self._attached = [*self._attached, *self._chat.mentioned(entered)], []
        return await self._turn(text, attached)

    async def _turn(self, task: str | None, attached: list[Path]) -> bool:
        turn = await self._chat.take_turn(self._frontend, task, attached)
        write_bylines([*turn.bylines, *turn.shadows], turn.warnings)
        if not self._is_live:
            write("")
        if self._chat.was_told_to_end:
            raise EOFError
        if changes := await self._note_changes():
            say(f"  {change_summary(changes)} · /diff shows them, and /undo takes them back")
        return turn.error is None

    async def _note_changes(self) -> TurnDiff | None:
        """Those of a turn that is new since the last look."""
        before = self._changes
        if self._is_live:
            with suppress(BylineError):  # It is only a hint, and /diff says what is wrong.
                self._changes = await reports.changes_of(self._chat)
        if not (now := self._changes) or not now.files:
            return None
        return None if before and (before.session, before.turn) == (now.session, now.turn) else now

    def _changed_files(self) -> list[str]:
        return [file.path for file in self._changes.files] if self._changes else []

    async def _compact(self) -> bool:
        chat = self._chat
        if not (before := await chat.detail()):
            raise UsageError("There is nothing to summarise yet.")
        known = {call.id for call in await chat.receipts()}
        await chat.compact(self._frontend)  # A message that is typed meanwhile is answered too.
        write_bylines([call for call in await chat.receipts() if call.id not in known])
        if chat.was_told_to_end:
            raise EOFError
        if not (after := await chat.detail()) or after.length == before.length:
            raise BylineError("Nothing was summarised.")
        say(f"The context went from about {before.tokens:,} to {after.tokens:,} tokens.")
        return True

    async def _mode(self, typed: str) -> None:
        if chosen := next((mode for mode in MODES if mode == typed), None):
            await self._chat.set_mode(chosen)
        elif typed:
            raise UsageError(f"There is no mode {typed}. Choose plan, ask or auto.")
        mode = (await read_meter(self._chat)).mode
        say(f"The mode is {mode}: {MODES[mode]}.")

    async def _revert(self, path: str) -> None:
        if not path:
            raise UsageError("Say which: /revert FILE. /undo takes back the whole turn.")
        if not (session := self._chat.session):
            raise UsageError("The agent has changed no file.")
        await self._undo(UndoRequest(self._chat.workspace, session=session, paths=(path,)))

    async def _undo(self, wanted: UndoRequest) -> None:
        async with self._frontend.suspended():
            await undo_and_report(self._chat.client, wanted, redo="/redo")

    async def _resume(self, typed: str) -> None:
        chat, was_private = self._chat, self._chat.private
        if not (chosen := typed or await self._pick_session()):
            return
        earlier = await chat.client.get(SessionSummary, "sessions", chosen)
        if earlier.parent:
            raise UsageError(f"Session {earlier.id} is a subagent of {earlier.parent}.")
        if earlier.workspace != chat.workspace:
            say(f"Working in {earlier.workspace}.")
        chat.switch_to(earlier)
        self._attached = []
        await self.introduce_session()
        if was_private and not chat.private:
            warn("This session is not private.")

    async def _pick_session(self) -> str | None:
        choices = [
            Suggestion(it.id, one_line(it.title, 48), _facts_of(it))
            for it in reversed(await self._chat.own_sessions())
            if it.id != self._chat.session and it.title
        ]
        if not choices:
            raise UsageError(f"There is no other session in {self._chat.workspace}.")
        return await self._frontend.pick("Which session?", choices)

    async def _start_afresh(self) -> None:
        chat = self._chat
        if detail := await chat.detail():
            chat.mode = detail.mode
            if detail.model and not chat.model:
                chat.model = detail.model, "chat"
        chat.session = self._changes = None
        also = ", and it is private too" if chat.private else ""
        say(f"This is a new session{also}.")

    async def _rate(self, thumb: str) -> None:
        calls = await self._chat.receipts()
        if not (answers := [it for it in calls if it.purpose == "main" and it.status == "ok"]):
            raise UsageError("There is no answer to rate yet.")
        await self._chat.client.request(
            "POST", "feedback", body={"receipt": answers[-1].id, "thumb": thumb}
        )
        say(f"Thumb {thumb} for {answers[-1].model} ({answers[-1].id}).")

    def _attach(self, typed: str) -> None:
        folders = (Path(), Path(self._chat.workspace))
        paths = (folder / expand(name) for name in unquoted(typed) for folder in folders)
        if not (path := next(filter(Path.is_file, paths), None)):
            raise UsageError(f"There is no file {typed}." if typed else "Say which: /attach PATH")
        self._attached.append(path)
        say(f"{path.name} will go with your next message.")

    def _path_name(self, typed: str) -> str:
        """Without quotes or an @, unless they are part of the name. The file may be gone."""
        if Path(self._chat.workspace, typed).exists():
            return typed
        return unquoted(typed.removeprefix("@").strip("'\""))[-1]

    async def _choice(self) -> Choice:
        """The model that this session has asked for, or else the default."""
        chat, detail = self._chat, await self._chat.detail()
        name = detail.model if detail else chat.model[0] if chat.model else None
        return choose(name, None, load_settings(chat.home.config), private=chat.private)

    async def _change_model(self, typed: str) -> None:
        settings = load_settings(self._chat.home.config)
        name = usable_name(typed, settings)
        choice = resolve(name, settings)
        if not choice.route and (
            problem := obstacle(self._chat.home, choice.lane_name, choice.lane)
        ):
            raise UsageError(problem)
        await self._chat.choose(name, "chat")
        shown = choice.route or choice.name
        say(f"{shown} answers from here on, and is shown the conversation so far.")
        warn_if_unlisted(choice, settings)

    async def _go_private(self) -> None:
        await self._chat.go_private()
        say("This session is private for good: first-party models only, and no network.")
        settings, choice = load_settings(self._chat.home.config), await self._choice()
        if not any(it.lane.first_party for it in models_of(choice, settings)):
            other = settings.privacy.model or "local/default"
            warn(f"{choice.requested} is not first-party. Choose another, as in: /model {other}")


def _facts_of(session: SessionSummary) -> str:
    traits = [word for word in ("private", "running") if getattr(session, word)]
    return " · ".join([local_time(session.updated)[:16], session.id, *traits])
