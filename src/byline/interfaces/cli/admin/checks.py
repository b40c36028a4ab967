"""What `byline doctor` looks at. A check describes what it found, or raises what is wrong."""

import asyncio
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from byline.core.config import LOCAL_DEFAULT, Home, load_settings
from byline.core.config.keys import check_private, key_source, obstacle, stored_keys
from byline.core.config.settings import NO_OTEL
from byline.core.errors import BylineError
from byline.core.system import extras
from byline.interfaces.cli.clients.tokens import unknown_token_problem
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.terminal.output import say
from byline.llm.fingerprints.loading import load_rules
from byline.llm.local.model_cache import (
    default_candidates,
    file_on_disk,
    machine_memory_gb,
    weights_of,
)
from byline.llm.routing import resolve
from byline.sandbox.backends.discovery import find_backend
from byline.sandbox.boundary import Boundary
from byline.store.access.tokens import live_tokens
from byline.store.db import health
from byline.store.ledger.receipts import verify


def _home(home: Home) -> str:
    free = shutil.disk_usage(home.root).free
    if free < 50e6:
        raise BylineError(f"The disk that holds {home.root} is all but full.")
    return f"{home.root}, with {free / 1e9:.1f} GB free; downloads go to {home.cache}"


def _settings(home: Home) -> str:
    settings = load_settings(home.config)
    for name in (*settings.aliases, *settings.routes):
        resolve(name, settings)
    load_rules(home)
    if settings.proxy.traces and not find_spec("opentelemetry"):
        raise BylineError(NO_OTEL)
    if settings.named_tokens:
        with open_store(home) as database:
            if problem := unknown_token_problem(settings, live_tokens(database)):
                raise BylineError(problem)
    return str(home.config) if home.config.exists() else f"none; they would go in {home.config}"


def _store(home: Home) -> str:
    with open_store(home) as database:
        health.check_tables(database, with_indexes=True)
        health.check_writes(database)
        verdict = verify(database)
    if verdict.problems:
        raise BylineError("A chain of receipts is broken. Run `byline verify`.")
    return f"intact; receipts: {verdict.receipts:,}"


def _keys(home: Home) -> str:
    for name in stored_keys(home):
        check_private(home.keys / name)
    settings = load_settings(home.config)
    obstacles = (obstacle(home, name, lane) for name, lane in settings.lanes.items())
    if problems := [it for it in obstacles if it]:
        raise BylineError(" ".join(problems))
    keyed = [name for name, lane in settings.all_lanes.items() if key_source(home, name, lane)]
    return f"found for {', '.join(keyed)}" if keyed else "none, and the local model needs none"


def _model(home: Home) -> str:
    settings = load_settings(home.config)
    choice = resolve(settings.default or LOCAL_DEFAULT, settings)
    if choice.name == LOCAL_DEFAULT:
        candidates = default_candidates(settings, home.cache, machine_memory_gb())
        if not candidates.choices:
            raise BylineError(
                f"No local model suits this machine: {'; '.join(candidates.passed_over)}."
            )
        choice = candidates.choices[0]
    if problem := obstacle(home, choice.lane_name, choice.lane):
        raise BylineError(problem)
    if choice.model.weights is None:
        return f"{choice.name}, at {choice.lane.url}"
    if not extras.can_install():
        extras.require("local")  # It installs nothing, and says what to do if they are missing.
    weights = weights_of(choice)
    if path := file_on_disk(home.cache, weights):
        return f"{choice.name}, in {path}"
    if weights.path:
        raise BylineError(f"There is no file {weights.path}.")
    return f"{choice.name}, to be downloaded on first use"


def _sandbox(home: Home) -> str:
    finding = asyncio.run(find_backend("auto", Boundary(Path.cwd()), home.cache, say))
    if finding.backend is None:
        raise BylineError(finding.problem)
    return f"{finding.backend.name} confines commands"


CHECKS: dict[str, Callable[[Home], str]] = {
    "home": _home,
    "settings": _settings,
    "store": _store,
    "keys": _keys,
    "model": _model,
    "sandbox": _sandbox,
}
