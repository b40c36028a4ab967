"""What a session and its subagents work with. It lasts from turn to turn."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar, cast, runtime_checkable

from byline.agent import transcript, unattended
from byline.agent.approvals import Approvals, Connect
from byline.agent.camera import Camera
from byline.agent.entries import Entry
from byline.agent.exposure.screening import Screening
from byline.agent.modes import ModeReader
from byline.agent.projections import Transcript
from byline.agent.screens import LiveScreen
from byline.agent.session import Session, hold
from byline.agent.undo_recorder import UndoRecorder
from byline.core import hosts
from byline.core.config import Home, Settings
from byline.core.conversation import Event, Notice, ToolCall
from byline.core.errors import BylineError, UsageError
from byline.core.sandbox_kind import SandboxKind
from byline.core.screen import Surface
from byline.core.system.liveness import Liveness
from byline.sandbox.backends.base import Backend, Network, Unconfined
from byline.sandbox.backends.discovery import find_backend
from byline.sandbox.boundary import Boundary
from byline.sandbox.network import Gate, NetworkAttempt
from byline.sandbox.privacy import PrivacyGuard
from byline.sandbox.project import with_project_needs
from byline.sandbox.scratch import Scratch
from byline.sandbox.workspace import Sandbox
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.approvals import open_approvals
from byline.store.sessions.network_log import log_in_background

EXPOSED = "all of your files, your keys and the network"

# Of the tool call under way in this task. Subagents' calls share a runtime, and run side by side.
_may_write = ContextVar("may_write", default=True)


class AgentHooks(Protocol):
    """How the agent tells whoever runs it what is happening."""

    def appended(self, session: Session, start: int) -> None:
        """Entries from position `start` on have been stored."""

    def observe(self, session: str, event: Event | ToolCall) -> None:
        """A piece of a model's stream, or a tool call that is about to run."""

    def warn(self, text: str) -> None: ...

    async def approvals_changed(self) -> None:
        """A question is waiting in the store. Show it, or close it if nobody is there."""


class Resource(Protocol):
    """Something that lives as long as a runtime's sandbox, such as a toolset."""

    @property
    def is_busy(self) -> bool: ...

    async def close(self) -> None: ...


@runtime_checkable
class BackgroundWriter(Protocol):
    """A resource that can change the workspace between calls, which plan mode must stop."""

    async def stop_writing(self) -> None: ...


R = TypeVar("R", bound=Resource)


class SessionRuntime:
    """The sandbox, network gate, approvals and toolsets that a session and its subagents share."""

    backend: Backend | None = None
    network: Network | None = None
    keeps_undo = True
    retries_malformed = True  # A rollout scores such a reply, so it gets no second try.
    is_unattended = False  # Nobody is waiting for its turn, so retries can take longer.
    is_closing = False  # Its turn is being left as it is, for another process to take up.

    def __init__(
        self,
        home: Home,
        store: AsyncStore,
        liveness: Liveness,
        session: str,
        workspace: Path,
        private: bool,
        hooks: AgentHooks,
    ) -> None:
        self.home, self.store, self.session = home, store, session
        self.workspace, self.private = workspace, private
        self.observe = hooks.observe
        self.approvals = Approvals(store, session, liveness.name, hooks.approvals_changed)
        self.gate = Gate(
            lambda: self.settings.network.allow,
            self._may_reach,
            self.log,
            asks_about_listed=lambda: not self.approvals.settings_count,
        )
        self.kind: SandboxKind | None = None
        self.mode = ModeReader(session)
        self.scratch = Scratch(home.scratch, session)
        self.screens: dict[Surface, LiveScreen] = {}  # Toolsets add those that are open.
        self.camera: Callable[[], Camera | None] = lambda: None  # Of the call under way.
        self._liveness, self._hooks = liveness, hooks
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._resources: dict[object, Resource] = {}
        self._refusals: list[dict[str, NetworkAttempt]] = []
        self._screening = Screening(store.database, session, self.tell)
        self.undo = UndoRecorder(
            home.snapshots,
            workspace,
            session,
            self.approvals,
            has_processes=lambda: self.is_busy,
            warn=self.warn,
        )

    def hold(
        self, session: str, known: Transcript | None = None
    ) -> AbstractAsyncContextManager[Session]:
        return hold(self.store, self._liveness, session, self._hooks.appended, known)

    def get(self, kind: Callable[["SessionRuntime"], R]) -> R:
        """The one of its kind, which is made at first use and closed with the runtime."""
        if kind not in self._resources:
            self._resources[kind] = kind(self)
        return cast(R, self._resources[kind])

    @property
    def is_busy(self) -> bool:
        """Whether something that a tool began is still going on."""
        return any(it.is_busy for it in self._resources.values())

    async def prepare(self, settings: Settings, kind: SandboxKind) -> None:
        """Before each turn. Raises if private paths could not be kept private."""
        self.settings = settings
        self.privacy = privacy_guard_for(
            self.home, self.store.database, settings, self.workspace, self.private, self.tell
        )
        await asyncio.to_thread(self._check_privacy)
        await self.store.read(self.approvals.mail.load, self.session)
        if kind == "none" and await self.has_private_paths():
            raise UsageError(
                "With private paths or in a private session, commands must run in a sandbox. "
                "Leave out --sandbox none."
            )
        if kind != self.kind:
            await self.close()
            await self._confine(kind)
        self.scratch.limit_mb = settings.limits.scratch_mb
        if self.backend:
            needs = (self.privacy.boundary, self.backend.name)
            self.privacy.boundary = await asyncio.to_thread(with_project_needs, *needs)

    def begin_turn(self, entries: Sequence[Entry]) -> None:
        self.is_unattended = transcript.is_unattended(entries)
        request = unattended.request_of(entries)
        self.approvals.unattended_wait = unattended.approval_wait(request, self.settings)
        self.undo.begin_turn(transcript.request_position(entries))

    def end_turn(self) -> None:
        self.undo.end_turn()

    def objection(self, entries: Sequence[Entry]) -> str | None:
        """Why no more of this session may be sent to a model. It uses the store."""
        self._screening.refresh(self.privacy, self.settings.privacy.common)
        return None if self.private else self._screening.objection(self.privacy, entries)

    def refresh_private_files(self) -> None:
        """It uses the store."""
        self._screening.refresh(self.privacy, self.settings.privacy.common, afresh=True)

    async def has_private_paths(self) -> bool:
        if self.private or self.privacy.wanted:
            return True
        return bool(await asyncio.to_thread(self.privacy.marks))

    async def sessions_awaiting_approval(self) -> list[str]:
        """Of all that share the store."""
        return [it.root for it in await self.store.read(open_approvals, self._liveness)]

    @asynccontextmanager
    async def sandbox(self, writes: bool) -> AsyncIterator[Sandbox]:
        """For one action."""
        async with self.privacy.entered(writes) as boundary:
            await asyncio.to_thread(self._prepare_scratch, boundary)
            is_recorded = writes and self.keeps_undo and _may_write.get()
            async with self.undo.recording(boundary) if is_recorded else nullcontext():
                yield self.sandbox_within(boundary)

    def sandbox_within(self, boundary: Boundary) -> Sandbox:
        backend = self.backend or Unconfined()
        boundary = self.scratch.attached(boundary, backend.name)
        if not _may_write.get():
            boundary = replace(boundary, is_read_only=True)
        return Sandbox(boundary, backend, self.network, self.warn, self.scratch)

    @contextmanager
    def writing_allowed(self, allowed: bool) -> Iterator[None]:
        """If it is not, each sandbox that this task gets meanwhile has a read-only workspace."""
        token = _may_write.set(allowed)
        try:
            yield
        finally:
            _may_write.reset(token)

    async def stop_writing(self) -> None:
        """Ends whatever could change the workspace between calls."""
        for resource in list(self._resources.values()):
            if isinstance(resource, BackgroundWriter):
                await resource.stop_writing()

    def may_ask_about(self, label: str) -> bool:
        """`ask = false` refuses other hosts. A listed one is still asked about after mail."""
        host, port = hosts.split(label)
        network, ports = self.settings.network, (port,) if port else (443, 80)
        return network.ask or any(hosts.is_listed(network.allow, host, it) for it in ports)

    def is_withheld(self, path: Path) -> bool:
        """It reads the store."""
        return not self.private and self.privacy.is_private(path)

    def tell(self, text: str) -> None:
        """Shows the user a notice. Any thread may call it."""
        self._on_loop(lambda: self.observe(self.session, Notice(text)))

    def warn(self, text: str) -> None:
        """Shows the user a warning. Any thread may call it."""
        self._on_loop(lambda: self._hooks.warn(text))

    def log(self, attempt: NetworkAttempt) -> None:
        log_in_background(self.store, self.session, attempt, self.warn)
        if not attempt.allowed:
            for refused in self._refusals:
                refused[f"{attempt.host}:{attempt.port}"] = attempt

    @contextmanager
    def refusals(self) -> Iterator[dict[str, NetworkAttempt]]:
        """Gathers the connections that the gate refuses meanwhile, with its reasons."""
        refused: dict[str, NetworkAttempt] = {}
        self._refusals.append(refused)
        try:
            yield refused
        finally:
            self._refusals = [other for other in self._refusals if other is not refused]

    async def close(self) -> None:
        while self._resources:
            await self._resources.popitem()[1].close()
        await self.undo.close()
        if self.kind and self.network:
            await self.network.close()
        self.kind = None

    def _check_privacy(self) -> None:
        self.privacy.check()
        self.refresh_private_files()

    def _prepare_scratch(self, boundary: Boundary) -> None:
        private = self.privacy.chosen_in_reach() if boundary.private else []
        if path := self.scratch.prepare(private):
            self.tell(f"{path} is now private, so the sandbox's home and /tmp were emptied.")

    def _on_loop(self, act: Callable[[], None]) -> None:
        if threading.get_ident() == self._thread:
            act()
        else:
            self._loop.call_soon_threadsafe(act)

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
        self.kind = kind

    async def _may_reach(self, host: str) -> bool:
        return self.may_ask_about(host) and (await self.approvals.ask_now(Connect(host))).allows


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
