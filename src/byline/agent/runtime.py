"""What a session and its subagents work with. It lasts from turn to turn."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from byline.agent import exposure, transcript
from byline.agent.approvals import Approvals
from byline.agent.context.memory import Memory
from byline.agent.context.skills import Skill, find_skills
from byline.agent.entries import Entry
from byline.agent.mcp.session import SessionConnectors
from byline.agent.seen import Transcripts
from byline.agent.session import Session
from byline.agent.tools.background import BackgroundProcesses
from byline.core.config import Home, Settings
from byline.core.conversation import Event, Notice, ToolCall
from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import BylineError, UsageError, describe
from byline.llm.training_policy.consent import for_agent
from byline.sandbox.backends.base import Backend, Network, Unconfined
from byline.sandbox.backends.discovery import SandboxKind, find_backend
from byline.sandbox.boundary import Boundary
from byline.sandbox.network import Gate, NetworkAttempt
from byline.sandbox.privacy import PrivacyGuard
from byline.sandbox.snapshots import Snapshots
from byline.sandbox.workspace import Sandbox
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.sessions.network_log import log_visit
from byline.store.sessions.records import lineage
from byline.store.training.trainer_bindings import TrainerBinding, find_binding

EXPOSED = "all of your files, your keys and the network"


class AgentHooks(Protocol):
    """Whoever runs the session, and stands between it and the user."""

    def hold(self, session: str) -> AbstractContextManager[Session]: ...

    def observe(self, session: str, event: Event | ToolCall) -> None: ...

    def warn(self, text: str) -> None: ...

    async def ask(self, approval: Approval) -> Answer | None: ...


class SessionRuntime:
    backend: Backend | None = None
    network: Network | None = None
    keeps_undo = True
    is_closing = False  # Its turn is being left as it is, for another process to take up.

    def __init__(
        self,
        home: Home,
        database: Database,
        session: str,
        workspace: Path,
        private: bool,
        audience: AgentHooks,
    ) -> None:
        self.home, self.database, self.session = home, database, session
        self.workspace, self.private = workspace, private
        self.hold, self.observe, self.warn = audience.hold, audience.observe, audience.warn
        self.approvals = Approvals(database, session, audience.ask)
        self.memory = Memory(home.memory, private)
        self.gate = Gate(lambda: self.settings.network.allow, self._may_reach, self.log)
        self.background = BackgroundProcesses()
        self._refusals: list[dict[str, str]] = []
        self.kind: SandboxKind | None = None
        self._turn = 0
        self._cleared: list[Path] = []  # Private paths of which the session holds nothing.
        self._snapshot: asyncio.Task[None] | None = None

    async def prepare(self, settings: Settings, kind: SandboxKind) -> None:
        """Before each turn. Raises if the turn could not be kept to the promises."""
        self.settings = settings
        self.privacy = privacy_guard_for(
            self.home, self.database, settings, self.workspace, self.private, self.tell
        )
        await asyncio.to_thread(self.privacy.check)
        if kind == "none" and self.guards_privacy:
            raise UsageError(
                "With private paths or in a private session, commands must run in a sandbox. "
                "Leave out --sandbox none."
            )
        if kind != self.kind:
            await self.close()
            await self._confine(kind)
        self.connections.privacy = self.privacy

    def begin_turn(self, entries: Sequence[Entry]) -> None:
        self._turn, self._snapshot = transcript.request_position(entries), None

    async def end_turn(self) -> None:
        if self._snapshot and not self.background.alive:
            with suppress(BylineError, OSError):  # The snapshot then counts, as if it had worked.
                hides = self.privacy.boundary.withholding(await self._withheld()).hides
                turn = (self.workspace, self.session, self._turn, hides)
                if await asyncio.to_thread(Snapshots(self.home.snapshots).note_if_idle, *turn):
                    self._snapshot = None

    def objection(self) -> str | None:
        """Why no more of this session may be sent to a model."""
        if self.private or (chosen := self.privacy.chosen()) == self._cleared:
            return None
        if path := exposure.now_private(self.session, Transcripts(self.database), chosen):
            return (
                f"This session holds text from {path}, which has since been made private. Make "
                "the session private too, or start another."
            )
        self._cleared = chosen
        return None

    def pointer(self, session: str) -> TrainerBinding | None:
        """The trainer's server that the session's calls go to, if they go to one."""
        with Driver(self.database) as driver:
            return find_binding(driver, for_agent(lineage(driver, session)))

    @property
    def guards_privacy(self) -> bool:
        return self.private or bool(self.privacy.wanted or self.privacy.marks())

    @asynccontextmanager
    async def sandbox(self, writes: bool) -> AsyncIterator[Sandbox]:
        """For one action."""
        if writes:
            await self.keep_undo()
        async with self.privacy.entered(writes) as boundary:
            yield self.sandbox_within(boundary)

    def sandbox_within(self, boundary: Boundary) -> Sandbox:
        return Sandbox(boundary, self.backend or Unconfined(), self.network, self.warn)

    async def keep_undo(self) -> None:
        """Before the first thing in a turn that could change the workspace."""
        if self.keeps_undo:
            self._snapshot = self._snapshot or asyncio.create_task(self._take_snapshot())
            await asyncio.shield(self._snapshot)

    def is_withheld(self, path: Path) -> bool:
        return not self.private and self.privacy.is_private(path)

    def skills(self, boundary: Boundary) -> list[Skill]:
        return skills_of(self.home, self.settings, boundary, self.is_withheld, self.warn)

    def tell(self, text: str) -> None:
        self.observe(self.session, Notice(text))

    def log(self, visit: NetworkAttempt) -> None:
        log_visit(self.database, self.session, visit)
        for refused in () if visit.allowed else self._refusals:
            refused[f"{visit.host}:{visit.port}"] = visit.reason

    @contextmanager
    def refusals(self) -> Iterator[dict[str, str]]:
        """Gathers the connections that the gate refuses meanwhile, with its reasons."""
        refused: dict[str, str] = {}
        self._refusals.append(refused)
        try:
            yield refused
        finally:
            self._refusals = [other for other in self._refusals if other is not refused]

    async def close(self) -> None:
        if self.kind is None:
            return
        await self.background.stop_all()
        await self.connections.close()
        if self.network:
            await self.network.close()
        self.kind = None

    async def _confine(self, kind: SandboxKind) -> None:
        if kind == "none":
            self.backend = Unconfined()
            self.warn(f"Commands will run unconfined, as you asked. They can reach {EXPOSED}.")
        else:
            finding = await find_backend(kind, self.privacy.boundary, self.home.cache, self.tell)
            self.backend = finding.backend
            if self.backend is None and kind != "auto":
                raise BylineError(finding.problem)
            if self.backend is None:
                self.warn(
                    "No sandbox works here, so no command will run unless you allow it."
                    f"\n{finding.problem}"
                )
        gate = None if self.private else self.gate
        self.network = self.backend.network(gate) if self.backend else None
        self.connections = SessionConnectors(
            self.home, self.settings, self.privacy, self.backend, self.warn
        )
        self.kind = kind

    async def _may_reach(self, host: str) -> bool:
        if not self.settings.network.ask:
            return False
        answer = await self.approvals.ask("host", host, f"Let the agent connect to {host}?")
        return answer not in ("no", None)

    async def _withheld(self) -> list[Path]:
        return [] if self.private else await asyncio.to_thread(self.privacy.paths)

    async def _take_snapshot(self) -> None:
        try:
            async with self.privacy.entered(writes=False) as boundary:
                take = Snapshots(self.home.snapshots).take
                await asyncio.to_thread(
                    take, self.workspace, self.session, self._turn, boundary.hides
                )
        except (BylineError, OSError) as error:
            self.warn(f"This turn cannot be undone. {describe(error)}")


def skills_of(
    home: Home,
    settings: Settings,
    boundary: Boundary,
    is_private: Callable[[Path], bool],
    warn: Callable[[str], None],
) -> list[Skill]:
    return find_skills(boundary, [home.skills, *map(Path, settings.skills)], is_private, warn)


def privacy_guard_for(
    home: Home,
    database: Database,
    settings: Settings,
    workspace: Path,
    private: bool,
    tell: Callable[[str], None],
) -> PrivacyGuard:
    logins = (Path(lane.login) for lane in settings.lanes.values() if lane.login)
    boundary = Boundary.around(workspace, home).hiding(logins)
    boundary = boundary.showing(settings.sandbox.mounts, settings.sandbox.path)
    return PrivacyGuard(home, database, boundary, settings.privacy.paths, private, tell)
