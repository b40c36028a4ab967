"""Running out of descriptors or processes is never taken for a sandbox that does not work."""

import asyncio
import errno
import os
import resource
from contextlib import contextmanager, suppress

import pytest

from byline.core.errors import OutOfResources, describe
from byline.sandbox.backends.bubblewrap import Bubblewrap
from byline.sandbox.backends.discovery import find_backend
from byline.sandbox.backends.selfcheck import find_flaw
from byline.sandbox.boundary import Boundary
from byline.sandbox.process import CommandLimits

pytestmark = pytest.mark.slow

LIMITS = CommandLimits(seconds=60, memory_mb=256, output=2000)
ENOUGH = 30


@contextmanager
def descriptors_left(count):
    usual, taken = resource.getrlimit(resource.RLIMIT_NOFILE), []
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(usual[0], 1024), usual[1]))
    try:
        with suppress(OSError):
            while True:
                taken.append(os.open(os.devnull, os.O_RDONLY))
        for _ in range(count):
            os.close(taken.pop())
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
        for descriptor in taken:
            os.close(descriptor)


async def test_the_search_for_a_sandbox_finds_one_or_names_the_shortage(backend, workspace, cache):
    outcomes = set()
    for count in range(ENOUGH):
        try:
            with descriptors_left(count):
                search = await find_backend("auto", Boundary(workspace), cache, print)
            outcomes.add(search.problem or "found")
        except OutOfResources as error:
            outcomes.add(str(error).partition(".")[0])
    assert outcomes == {"found", "Byline has run out of file descriptors"}


async def test_a_shortage_does_not_cost_a_session_its_network(backend, workspace):
    outcomes = set()
    for count in range(ENOUGH):
        network = backend.network(None)
        try:
            with descriptors_left(count):
                outcome = await backend.run("echo ran", Boundary(workspace), LIMITS, network)
            outcomes.add(outcome.output)
        except (OutOfResources, OSError) as error:
            outcomes.add(describe(error).partition(".")[0])
        finally:
            problem = network.problem
            await network.close()
        assert problem is None
    assert outcomes == {"ran\n", "Byline has run out of file descriptors"}


@pytest.mark.parametrize(
    "error",
    [OSError(errno.EAGAIN, os.strerror(errno.EAGAIN)), RuntimeError("can't start new thread")],
    ids=["fork", "thread"],
)
async def test_no_process_can_be_started(backend, workspace, cache, monkeypatch, error):
    """The limit on processes does not bind root, so its effect is put in."""

    async def refuse(*_, **__):
        raise error

    network = backend.network(None)
    monkeypatch.setattr(asyncio, "create_subprocess_exec", refuse)
    with pytest.raises(OutOfResources, match="run out of processes"):
        await find_backend("auto", Boundary(workspace), cache, print)
    with pytest.raises(OutOfResources, match="run out of processes"):
        await backend.run("true", Boundary(workspace), LIMITS, network)
    assert network.problem is None


async def test_bubblewrap_itself_can_start_no_process(tmp_path):
    complaint = "bwrap: Creating new namespace failed: Resource temporarily unavailable"
    (program := tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{complaint}' >&2; exit 1")
    program.chmod(0o700)
    with pytest.raises(OutOfResources, match="run out of processes"):
        await find_flaw(Bubblewrap(str(program)))
