"""The protocol's methods. The editor's own file and terminal methods are never called."""

import asyncio
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, run_agent, schema
from acp.connection import StreamDirection, StreamEvent

from byline import __version__
from byline.core.errors import BylineError, Conflict, NotFound, UsageError, describe
from byline.core.mode import Mode
from byline.core.sandbox_kind import SandboxKind
from byline.interfaces.acp import prompts, settings
from byline.interfaces.acp.session import EditorSession
from byline.server.api.client import ApiClient
from byline.server.paging import take_page
from byline.server.schemas import NewSession, SessionDetail, SessionSummary

_PAGE = 50
# JSON-RPC's codes, and the protocol's for "not found". The first that fits is used.
_ERROR_CODES = ((NotFound, -32002), (UsageError, -32602), (Conflict, -32600), (Exception, -32603))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SessionDefaults:
    """What the command's options say of sessions."""

    model: str | None = None
    mode: Mode | None = None
    sandbox: SandboxKind | None = None
    private: bool = False


async def serve(
    api: ApiClient,
    defaults: SessionDefaults,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    """Until the editor closes its end."""
    agent = EditorAgent(api, defaults)
    await run_agent(cast(Agent, agent), writer, reader, observers=[agent.observe])


class EditorAgent:
    """Answers one editor. The SDK passes each request's fields as keywords."""

    _editor: Client

    def __init__(self, api: ApiClient, defaults: SessionDefaults) -> None:
        self._api, self._defaults = api, defaults
        self._sessions: dict[str, EditorSession] = {}

    def on_connect(self, conn: Client) -> None:
        self._editor = conn

    def observe(self, event: StreamEvent) -> Any:
        """An editor drops updates for a new session until it has the reply with its id."""
        result = event.message.get("result")
        is_reply = event.direction == StreamDirection.OUTGOING and isinstance(result, dict)
        session = self._sessions.get(result.get("sessionId")) if is_reply and result else None
        return session.send(settings.commands()) if session else None

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(
                image=True, audio=False, embedded_context=True
            ),
            mcp_capabilities=schema.McpCapabilities(http=False, sse=False),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            auth_methods=[],
            agent_info=schema.Implementation(name="byline", title="Byline", version=__version__),
        )

    async def new_session(self, cwd: str, **request: Any) -> schema.NewSessionResponse:
        with _as_protocol_errors():
            if Path.home().resolve().is_relative_to(_real(cwd)):
                raise UsageError(
                    f"The agent could read and change everything in {cwd}. Open a project's folder."
                )
            chosen = self._defaults
            new = NewSession(
                cwd, chosen.model, chosen.private, chosen.sandbox or "auto", "flag", chosen.mode
            )
            detail = await self._api.post(SessionDetail, "sessions", body=new)
            session = await self._open(detail, cwd, request)
            return schema.NewSessionResponse(session_id=session.id, **await _menus(session))

    async def load_session(
        self, cwd: str, session_id: str, **request: Any
    ) -> schema.LoadSessionResponse:
        with _as_protocol_errors():
            session = await self._open(await self._stored(session_id, cwd), cwd, request)
            await session.replay()
            await session.send(settings.commands())
            return schema.LoadSessionResponse(**await _menus(session))

    async def resume_session(
        self, cwd: str, session_id: str, **request: Any
    ) -> schema.ResumeSessionResponse:
        with _as_protocol_errors():
            session = await self._open(await self._stored(session_id, cwd), cwd, request)
            await session.skip_history()
            await session.send(settings.commands())
            return schema.ResumeSessionResponse(**await _menus(session))

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _as_protocol_errors():
            query = {"workspace": _real(cwd)} if cwd else {}
            found = await self._api.get(list[SessionSummary], "sessions", **query)
            # Editors make a session for each empty thread. One gets a title with its first message.
            used = [it for it in found if not it.parent and (it.title or it.id in self._sessions)]
            taken, following = take_page(used, lambda it: (it.updated, it.id), _PAGE, cursor, True)
        listed = [
            schema.SessionInfo(
                session_id=it.id,
                cwd=cwd or it.workspace,
                title=it.title or None,
                updated_at=it.updated,
            )
            for it in taken
        ]
        return schema.ListSessionsResponse(sessions=listed, next_cursor=following)

    async def close_session(self, session_id: str, **_: Any) -> None:
        with _as_protocol_errors():
            self._session(session_id).cancel()
            del self._sessions[session_id]

    async def prompt(
        self, session_id: str, prompt: Sequence[prompts.Block], **_: Any
    ) -> schema.PromptResponse:
        with _as_protocol_errors():
            return await self._session(session_id).prompt(prompt, self._defaults.private)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _as_protocol_errors():
            session = self._session(session_id)
            await session.configure("mode", mode_id)
            options = await session.config_options()  # The mode is in both of the editor's menus.
            await session.send(schema.ConfigOptionUpdate(config_options=options))

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _as_protocol_errors():
            session = self._session(session_id)
            await session.configure(config_id, value)
            if config_id == "mode":
                await session.send(schema.CurrentModeUpdate(current_mode_id=session.detail.mode))
            options = await session.config_options()
            return schema.SetSessionConfigOptionResponse(config_options=options)

    async def _stored(self, session_id: str, cwd: str) -> SessionDetail:
        detail = await self._api.get(SessionDetail, "sessions", session_id)
        if detail.id != session_id:  # The API takes the start of an id.
            raise NotFound(f"There is no session {session_id!r}.")
        if detail.parent:
            raise UsageError(f"Session {detail.id} is a subagent of {detail.parent}.")
        if _real(cwd) != detail.workspace:
            raise UsageError(f"Session {detail.id} belongs to {detail.workspace}.")
        if (known := self._sessions.get(detail.id)) and known.is_busy:
            raise Conflict("A prompt is under way in this session. Cancel it, or wait for it.")
        return detail

    async def _open(
        self, detail: SessionDetail, cwd: str, request: dict[str, Any]
    ) -> EditorSession:
        session = EditorSession(self._editor, self._api, detail, cwd, self._defaults.sandbox)
        for option in request.get("config_options") or ():
            await session.configure(option.config_id, option.value)
        for notice in _unused(request):
            log.warning("%s", notice)
            session.notices.append(notice)
        self._sessions[session.id] = session
        return session

    def _session(self, session_id: str) -> EditorSession:
        if session := self._sessions.get(session_id):
            return session
        raise NotFound(f"Session {session_id!r} is not open here. Make it or load it first.")


async def _menus(session: EditorSession) -> dict[str, Any]:
    return {
        "modes": settings.modes(session.detail),
        "config_options": await session.config_options(),
    }


def _unused(request: dict[str, Any]) -> Iterator[str]:
    """What the editor asked for and does not get. A server's settings may hold secrets."""
    if servers := request.get("mcp_servers"):
        names = ", ".join(server.name for server in servers)
        yield (
            f"Byline does not start the editor's MCP servers ({names}). To give the agent one, "
            "add it to mcp.json in Byline's home folder."
        )
    if folders := request.get("additional_directories"):
        yield f"The agent works in one folder, so it is not given {', '.join(folders)}."
    if request.get("system_prompt"):
        yield "Byline does not use the editor's system prompt. Put instructions in AGENTS.md."


def _real(cwd: str) -> str:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise UsageError("cwd must be an absolute path.")
    return os.path.realpath(cwd)


@contextmanager
def _as_protocol_errors() -> Iterator[None]:
    """Editors show an error's message, and not its data."""
    try:
        yield
    except (BylineError, OSError) as error:
        code = next(code for kind, code in _ERROR_CODES if isinstance(error, kind))
        raise RequestError(code, describe(error)) from None
