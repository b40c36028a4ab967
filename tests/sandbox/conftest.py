import json
import subprocess
from types import SimpleNamespace

import pytest

from byline.agent import tools
from byline.agent.entries import Begun
from byline.agent.workshop import Workshop
from byline.config import Settings
from byline.conversation import ToolCall
from byline.sandbox import CommandLimits
from byline.store import Database
from tests.support import create_session

EVERY_TOOL = Begun("", tools.offer(tools.ACTIONS))


class Tools:
    """The agent's real tools, in the real sandbox, with no conversation around them."""

    hold = ask = None

    def __init__(self, home, workspace):
        self.home, self.workspace, self.sandbox = home, workspace, "auto"
        self.limits = CommandLimits(seconds=60, memory_mb=1024, output=4000)
        self.warnings = []
        self.warn = self.warnings.append

    def observe(self, session, event):
        pass

    async def __call__(self, name, raw=None, **arguments):
        self.home.root.mkdir(exist_ok=True, parents=True)
        with Database(self.home.database) as database:
            session = SimpleNamespace(id=create_session(database), entries=[EVERY_TOOL])
            workshop = Workshop(self.home, database, session.id, self.workspace, False, self)
            await workshop.prepare(Settings(), self.sandbox)
            try:
                job = tools.Job(workshop, session, self.limits)
                action = await tools.admit(ToolCall("id", name, raw or json.dumps(arguments)), job)
                is_refused = isinstance(action, tools.Output)
                return action if is_refused else await tools.perform(action, job)
            finally:
                await workshop.close()

    async def bash(self, command):
        return await self("bash", command=command)


@pytest.fixture
def tool(home, workspace, backend):
    return Tools(home, workspace)


@pytest.fixture
def git(workspace):
    def git(*arguments, cwd=workspace):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.run(
            ["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True, text=True
        ).stdout

    return git
