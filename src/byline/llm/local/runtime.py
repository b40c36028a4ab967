"""The proxy's handle on the embedded model: it fetches and starts one on demand."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from msgspec.structs import replace

from byline.core import catalog
from byline.core.catalog import Model
from byline.core.config import LOCAL_DEFAULT, Home, Settings
from byline.core.config.keys import key_variables
from byline.core.conversation import Notice, Progress
from byline.core.errors import BylineError
from byline.core.system import children, extras
from byline.llm.local.model_cache import (
    default_candidates,
    file_on_disk,
    free_memory_gb,
    machine_memory_gb,
    weights_of,
)
from byline.llm.local.reports import ChildFailed, Report, ServerReady
from byline.llm.routing import Choice

Tell = Callable[[Progress | Notice], Awaitable[None]]

_UNKNOWN_MODEL_CONTEXT = 16_384  # llama.cpp lowers this to what the model was trained for.
# The children's environments are built from these lists, so that no key reaches them.
_FOR_BOTH = ("HOME", "PATH", "LANG", "LC_", "TMPDIR", "PYTHONPATH", "LD_LIBRARY_PATH")
_FOR_SERVING = (*_FOR_BOTH, "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GGML_")
_FOR_FETCHING = (
    *_FOR_BOTH, "HF_", "XDG_CACHE_HOME", "SSL_CERT_",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
)  # fmt: skip


class RunningModel(msgspec.Struct, frozen=True, tag="running"):
    """A local model whose server is up."""

    listening: ServerReady
    model: Model  # With what the loaded file says filled in.


@dataclass
class _Slot:
    """One model's server, and the calls that have been given it."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    child: asyncio.subprocess.Process | None = None
    served: RunningModel | None = None
    users: list[asyncio.Task[Any]] = field(default_factory=list)

    @property
    def is_idle(self) -> bool:
        return all(user.done() for user in self.users)

    async def stop(self) -> None:
        child, self.child, self.served = self.child, None, None
        if child:
            await children.stop(child)


class LocalRuntime:
    """Fetches local models, and starts and stops their servers."""

    def __init__(self, home: Home, http: aiohttp.ClientSession) -> None:
        self._home = home
        self._http = http
        self._slots: dict[tuple[str, Model], _Slot] = {}  # The most recently used last.

    async def obtain(self, choice: Choice, settings: Settings, tell: Tell) -> Choice:
        """Get the model's file onto the disk. For local/default, settle which model that is."""
        if choice.name != LOCAL_DEFAULT:
            if problem := await self._fetch(choice, settings, tell):
                raise BylineError(f"Cannot get {choice.name}: {problem}.")
            return choice
        candidates = default_candidates(settings, self._home.cache, machine_memory_gb())
        passed_over = list(candidates.passed_over)
        for candidate in candidates.choices:
            if problem := await self._fetch(candidate, settings, tell):
                passed_over.append(f"{candidate.id}: {problem}")
                await tell(Notice(f"Cannot get {candidate.name}: {problem}."))
                continue
            reason = f"{choice.reason}; this is {candidate.reason}"
            if earlier := catalog.default_local_ids()[: len(passed_over)]:
                reason += f" ({', '.join(earlier)} was passed over)"
            known = {name: getattr(choice, name) for name in ("requested", "rule", "trial")}
            return replace(candidate, reason=reason, **known)
        raise BylineError(
            f"No local model can be had ({'; '.join(passed_over)}). "
            "Name a GGUF file with --model, or use a provider: see `byline models --all`."
        )

    async def serve(self, choice: Choice, settings: Settings, tell: Tell) -> RunningModel:
        """The running server for `choice`, which is kept for as long as the calling task lives."""
        key = choice.id, choice.model
        self._slots[key] = slot = self._slots.pop(key, None) or _Slot()
        slot.users = [it for it in (*slot.users, asyncio.current_task()) if it and not it.done()]
        async with slot.lock:
            if not (slot.served and slot.child and slot.child.returncode is None):
                await slot.stop()
                await _install_packages(settings, tell)
                await tell(Progress(f"Loading {choice.name}"))
                slot.served = await self._start(slot, choice, settings)
            return slot.served

    async def stop(self) -> None:
        for slot in list(self._slots.values()):
            await slot.stop()

    async def _make_room(self, path: Path) -> None:
        """Two stay loaded if they fit, so that an experiment's arms do not take turns to load."""
        needed_gb = 2 * path.stat().st_size / 1e9 + 1
        for slot in list(self._slots.values()):
            loaded = sum(it.child is not None for it in self._slots.values())
            if slot.child and slot.is_idle and (loaded > 1 or free_memory_gb() < needed_gb):
                await slot.stop()

    async def _fetch(self, choice: Choice, settings: Settings, tell: Tell) -> str | None:
        """Returns what went wrong, if anything did."""
        weights = weights_of(choice)
        if file_on_disk(self._home.cache, weights):
            return None
        if weights.path:
            return f"there is no file {weights.path}"
        await _install_packages(settings, tell)
        await tell(Progress(f"Looking for {weights.repo}"))
        child = await children.spawn(
            "byline.llm.local.fetch",
            msgspec.json.encode(weights).decode(),
            str(self._home.cache),
            env=_environment(_FOR_FETCHING, settings) | {"HF_HUB_DISABLE_TELEMETRY": "1"},
            stdout=asyncio.subprocess.PIPE,
        )
        if problem := await _follow(child, tell):
            return problem
        fetched = file_on_disk(self._home.cache, weights)
        return None if fetched else f"the download stopped; see {self._home.log}"

    async def _start(self, slot: _Slot, choice: Choice, settings: Settings) -> RunningModel:
        path = file_on_disk(self._home.cache, weights_of(choice))
        if path is None or not _is_gguf(path):
            raise BylineError(f"Cannot run {choice.name}: {path} is not a GGUF file.")
        await self._make_room(path)
        slot.child = await children.spawn(
            "byline.llm.local.server",
            *(str(path), str(choice.model.context or _UNKNOWN_MODEL_CONTEXT), choice.id),
            env=_environment(_FOR_SERVING, settings),
            stdout=asyncio.subprocess.PIPE,
        )
        report = await anext(_reports(slot.child), None)
        if not isinstance(report, ServerReady):
            reason = report.reason if isinstance(report, ChildFailed) else "llama.cpp stopped"
            raise BylineError(
                f"Cannot run {path}: {reason}. Its own words are in {self._home.log}."
            )
        return RunningModel(report, await self._complete(choice.model, report))

    async def _complete(self, model: Model, server: ServerReady) -> Model:
        headers = {"authorization": f"Bearer {server.key}"}
        try:
            async with self._http.get(
                f"{server.url}/props", headers=headers, raise_for_status=True
            ) as reply:
                props = await reply.json()
        except aiohttp.ClientError as error:
            raise BylineError(f"The local model's server does not answer: {error}") from None
        context = props["default_generation_settings"]["n_ctx"]
        # A template that does not know tools drops them without a word.
        knows_tools = props.get("chat_template_caps", {}).get("supports_tools")
        return replace(
            model,
            context=context,
            max_output=model.max_output or context // 4,
            images=False,
            tools=model.tools or ("native" if knows_tools else "schema"),
        )


async def _install_packages(settings: Settings, tell: Tell) -> None:
    if extras.is_installed("local"):
        return
    child = await children.spawn(
        "byline.llm.local.install",
        env=_environment((*_FOR_BOTH, *extras.FOR_PIP), settings),
        stdout=asyncio.subprocess.PIPE,
    )
    problem = await _follow(child, tell)
    if not extras.is_installed("local"):
        raise BylineError(problem or "The installation of the local model's packages stopped.")


async def _follow(child: asyncio.subprocess.Process, tell: Tell) -> str | None:
    """Passes on a child's progress until it ends. Returns why it failed, if it said so."""
    try:
        async for report in _reports(child):
            if isinstance(report, ChildFailed):
                return report.reason
            if isinstance(report, Progress | Notice):
                await tell(report)
    finally:
        await children.stop(child)
    return None


async def _reports(child: asyncio.subprocess.Process) -> AsyncIterator[Report]:
    assert child.stdout is not None
    while (line := await child.stdout.readline()).endswith(b"\n"):
        yield msgspec.json.decode(line, type=Report)


def _environment(allowed: tuple[str, ...], settings: Settings) -> dict[str, str]:
    keys = key_variables(settings)
    prefixes = tuple(name for name in allowed if name.endswith("_"))
    return {
        name: value
        for name, value in os.environ.items()
        if (name.upper() in allowed or name.startswith(prefixes)) and name not in keys
    }


def _is_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"
