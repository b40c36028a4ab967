from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from byline.sandbox.boundary import Boundary
from byline.sandbox.process import CommandLimits, Outcome
from byline.sandbox.refusals import explain
from byline.sandbox.workspace import Sandbox


def hints(command, output, status=1, backend="bubblewrap", **boundary):
    within = replace(Boundary(Path("/home/ada/project")), **boundary)
    sandbox = Sandbox(within, SimpleNamespace(name=backend), None, print)
    return " ".join(explain(command, Outcome(output, status), sandbox, CommandLimits(1, 64, 1000)))


@pytest.mark.slow
async def test_each_refusal_of_the_real_sandbox_is_explained(tool, git):
    git("init", "-q")
    tool.limits = replace(tool.limits, memory_mb=128)
    for command, said in {
        "touch ../beside": "Only the workspace, ~ and /tmp can be written",
        "touch /usr/bin/new": "Only the workspace, ~ and /tmp can be written",
        "touch .git/hooks/pre-commit": "later used outside the sandbox",
        "git config user.name Ada": "git -c KEY=VALUE",
        "sudo true": "no root here",
        "python3 -c 'import socket; socket.gethostbyname(\"a.test\")'": "no DNS",
        "python3 -c 'b\"x\" * (300 << 20)'": "may use 128 MB",
        "cat /home/ada/notes.txt": "is not shown here",
    }.items():
        assert said in (await tool.bash(command)).text


def test_plan_mode_is_named_only_for_the_workspace():
    assert "plan mode" in hints("", "touch: 'a': Read-only file system", is_read_only=True)
    assert "plan mode" not in hints("", "touch: '/usr/a': Read-only file system", is_read_only=True)


def test_an_ordinary_failure_is_not_blamed_on_the_sandbox():
    assert not hints("cat a", "cat: a: No such file or directory")
    assert not hints("cat /home/ada/project/a", "/home/ada/project/a: No such file or directory")
    assert not hints("cat log", "Read-only file system" + "\nmore" * 9, status=0)
    assert not hints("apt-get install x", "E: Unable to locate package", backend="vm")
    assert not hints("touch /a", "Read-only file system", backend="none")
