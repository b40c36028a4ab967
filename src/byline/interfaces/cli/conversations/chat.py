"""The body of `byline chat`."""

import asyncio
import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory

from byline.core.config import Home, load_settings
from byline.core.config.keys import obstacle
from byline.core.conversation import Receipt
from byline.core.errors import BylineError, UsageError, describe, did_you_mean
from byline.core.system.files import expand
from byline.interfaces.cli.conversations.bylines import write_bylines
from byline.interfaces.cli.conversations.client import ChatClient, Options, open_chat
from byline.interfaces.cli.conversations.screen import Screen
from byline.interfaces.cli.conversations.undo import undo_and_report
from byline.interfaces.cli.models.names import usable_name, warn_if_unlisted
from byline.interfaces.cli.terminal.output import (
    complain,
    is_interactive,
    one_line,
    say,
    warn,
    write,
)
from byline.llm.routing import choose, resolve
from byline.llm.routing.names import known_names, models_of
from byline.server.api.client import DaemonGone
from byline.server.schemas import UndoRequest

_COMMANDS = {
    "/model": "show the model, or change it with /model LANE/ID",
    "/attach": "send a file with your next message: /attach PATH",
    "/private": "make this session private, for good",
    "/plan": "show the agent's plan",
    "/good": "give the last answer a thumb up",
    "/bad": "give it a thumb down",
    "/undo": "take back the changes to files from this session's last turn",
    "/redo": "bring back what was undone",
    "/continue": "go on with a turn that was stopped",
    "/new": "start a new session",
    "/help": "show this list",
    "/exit": "leave, as Ctrl-D does",
}


async def chat_loop(options: Options, attached: list[Path]) -> int:
    all_succeeded = True
    if options.model:
        usable_name(options.model, load_settings(Home.locate().config))
    async with open_chat(options, Screen(stream_answer=True), may_ask=is_interactive()) as chat:
        read, handler = _line_reader(chat.home), _LineHandler(chat, attached)
        if detail := await chat.detail():
            say(f"Going on with session {detail.id}: {one_line(detail.title, 60)}")
            if detail.running:
                say("It is at work. /continue follows it, and a message steers it.")
        say(f"Working in {chat.workspace}. /help lists the commands.")
        while True:
            try:
                line = await read("private> " if chat.private else "you> ")
                all_succeeded &= await handler.handle(
                    line.encode(errors="replace").decode().strip()
                )
            except KeyboardInterrupt:
                continue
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


class _LineHandler:
    """Acts on each line that the user enters: a message, or a /command."""

    def __init__(self, chat: ChatClient, attached: list[Path]) -> None:
        self._chat, self._attached = chat, attached

    async def handle(self, line: str) -> bool:
        """Returns False if a turn ended without an answer."""
        chat = self._chat
        command = re.fullmatch(r"(/[A-Za-z]+)(?:\s+(.*))?", line)  # "/etc/hosts is..." is not one.
        # Nor is "/tmp is full", though "/modle gpt" is a typo.
        if not command or (command[2] and not did_you_mean(command[1], _COMMANDS)):
            return await self._turn(line) if line else True
        match command[1].lower(), command[2]:
            case "/model", None:
                name, settings = await self._requested_model(), load_settings(chat.home.config)
                say(f"The model is {choose(name, None, settings, private=chat.private).requested}.")
            case "/model", typed:
                await self._change_model(typed)
            case "/attach", typed:
                self._attach(typed or "")
            case "/private", text:
                await self._go_private()
                return await self._turn(text) if text else True
            case "/plan", _:
                detail = await chat.detail()
                write((detail and detail.plan) or "The agent has made no plan.")
            case "/good" | "/bad" as which, _:
                await self._rate("up" if which == "/good" else "down")
            case "/undo" | "/redo" as which, _:
                wanted = UndoRequest(chat.workspace, redo=which == "/redo", session=chat.session)
                await undo_and_report(chat.client, wanted)
            case "/continue", _:
                if not (detail := await chat.detail()) or not detail.unfinished:
                    raise UsageError("Nothing is unfinished.")
                return await self._turn(None)
            case "/new", text:
                if (detail := await chat.detail()) and detail.model and not chat.model:
                    chat.model = detail.model, "chat"
                chat.session = None
                also = ", and it is private too" if chat.private else ""
                say(f"This is a new session{also}.")
                return await self._turn(text) if text else True
            case "/help", _:
                say("\n".join(f"{name:<10} {purpose}" for name, purpose in _COMMANDS.items()))
            case "/exit" | "/quit", _:
                raise EOFError
            case other, _:
                raise UsageError(f"There is no command {other}.{did_you_mean(other, _COMMANDS)}")
        return True

    async def _turn(self, task: str | None) -> bool:
        attached: list[Path] = []
        if task:
            attached, self._attached = self._attached, []
        turn = await self._chat.take_turn(task, attached)
        write_bylines([*turn.bylines, *turn.shadows])
        write("")
        if self._chat.was_told_to_end:
            raise EOFError
        return turn.error is None

    async def _rate(self, thumb: str) -> None:
        chat = self._chat
        calls: list[Receipt] = []
        if chat.session:
            calls = await chat.client.get(list[Receipt], "sessions", chat.session, "receipts")
        if not (answers := [it for it in calls if it.purpose == "main" and it.status == "ok"]):
            raise UsageError("There is no answer to rate yet.")
        await chat.client.request(
            "POST", "feedback", body={"receipt": answers[-1].id, "thumb": thumb}
        )
        say(f"Thumb {thumb} for {answers[-1].model} ({answers[-1].id}).")

    def _attach(self, typed: str) -> None:
        # A file that is dragged into a terminal comes in quotes, or with its spaces escaped.
        forms = (typed, typed.strip("'\""), typed.replace("\\ ", " "))
        if not (path := next(filter(Path.is_file, map(expand, forms)), None)):
            raise UsageError(f"There is no file {typed}." if typed else "Say which: /attach PATH")
        self._attached.append(path)
        say(f"{path.name} will go with your next message.")

    async def _requested_model(self) -> str | None:
        """The model that this session has asked for, or None for the default."""
        if detail := await self._chat.detail():
            return detail.model
        return self._chat.model[0] if self._chat.model else None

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
        settings = load_settings(self._chat.home.config)
        choice = choose(await self._requested_model(), None, settings, private=True)
        if not any(it.lane.first_party for it in models_of(choice, settings)):
            other = settings.privacy.model or "local/default"
            warn(f"{choice.requested} is not first-party. Choose another, as in: /model {other}")


def _line_reader(home: Home) -> Callable[[str], Awaitable[str]]:
    async def piped(_: str) -> str:
        # In a thread, since this process's event loop may be running sessions too.
        if not (line := await asyncio.to_thread(sys.stdin.buffer.readline)):
            raise EOFError
        return line.decode("utf-8-sig", "replace")

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return piped
    settings = load_settings(home.config)
    lines = [*_COMMANDS, *(f"/model {name}" for name in known_names(settings))]
    prompt: PromptSession[str] = PromptSession(
        history=FileHistory(home.history),
        completer=WordCompleter(lines, sentence=True, ignore_case=True),
        complete_while_typing=False,
    )
    return prompt.prompt_async
