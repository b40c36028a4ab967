import asyncio
import json
import os
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from byline.agent.entries import SystemPrompt
from byline.agent.runtime import SessionRuntime
from byline.agent.tools import dispatch, registry
from byline.agent.tools.base import ToolOutput
from byline.core.config import Settings
from byline.core.conversation import ToolCall
from byline.sandbox.backends.discovery import find_backend
from byline.sandbox.backends.vm import disks
from byline.sandbox.boundary import Boundary
from byline.sandbox.process import CommandLimits
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from tests.support import create_session, unavailable

EVERY_TOOL = SystemPrompt("", tuple(tool.definition() for tool in registry.tools()))

# Each test in a virtual machine costs a boot, so by default only those marked `vm` get one.
ALL_IN_VM = os.environ.get("BYLINE_TEST_VM") == "all"
IN_VM = pytest.param("vm", marks=[pytest.mark.slow, pytest.mark.xdist_group("vm")])


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames:
        marked = metafunc.definition.get_closest_marker
        if marked("vm_only"):
            metafunc.parametrize("kind", [IN_VM])
        elif marked("vm") or (ALL_IN_VM and not marked("bubblewrap_only")):
            metafunc.parametrize("kind", ["bubblewrap", IN_VM])


@pytest.fixture(scope="session")
def vm(cache):
    finding = asyncio.run(find_backend("vm", Boundary(Path.cwd()), cache, print))
    return finding.backend or unavailable(finding.problem)


@pytest.fixture
def kind():
    return "bubblewrap"


@pytest.fixture
def confiner(kind, request, workspace):
    """The back end under test."""
    yield (found := request.getfixturevalue("vm" if kind == "vm" else "backend"))
    for private in (False, True) if kind == "vm" else ():
        disks.disk_path(found.host.image.disks, workspace, private).unlink(missing_ok=True)


class Tools:
    """The agent's real tools, in the real sandbox, with no conversation around them."""

    appended = approvals_changed = None

    def __init__(self, home, workspace, sandbox, stack):
        self.home, self.workspace, self.sandbox = home, workspace, sandbox
        self.settings, self.private = Settings(), False
        self._stack, self.runtime = stack, None
        self.limits = CommandLimits(seconds=60, memory_mb=1024, output=4000)
        self.warnings = []
        self.warn = self.warnings.append

    def observe(self, session, event):
        pass

    async def __call__(self, name, raw=None, **arguments):
        if self.runtime is None or self.runtime.private != self.private:
            self.runtime = await self._open()
        await self.runtime.prepare(self.settings, self.sandbox)
        session = SimpleNamespace(id=self.runtime.session, entries=[EVERY_TOOL])
        call = ToolCall("id", name, raw or json.dumps(arguments))
        context = dispatch.context_for(call, session, self.runtime, self.limits)
        tool = await dispatch.authorize(context)
        return tool if isinstance(tool, ToolOutput) else await dispatch.execute(tool, context)

    async def _open(self):
        self.home.root.mkdir(exist_ok=True, parents=True)
        database = self._stack.enter_context(Database(self.home.database))
        liveness = self._stack.enter_context(database.liveness(self.home.run))
        store = self._stack.enter_context(AsyncStore(database))
        session = await store.write(create_session)
        runtime = SessionRuntime(
            self.home, store, liveness, session, self.workspace, self.private, self
        )
        self._stack.push_async_callback(runtime.close)
        return runtime

    async def bash(self, command):
        return await self("bash", command=command)


@pytest.fixture
async def tool(home, workspace, kind, confiner):
    async with AsyncExitStack() as stack:
        yield Tools(home, workspace, kind, stack)


@pytest.fixture
def git(workspace):
    def git(*arguments, cwd=workspace):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.run(
            ["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True, text=True
        ).stdout

    return git
