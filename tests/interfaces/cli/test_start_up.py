"""Importing is most of a short task's time, so a plain run must leave heavy modules alone."""

import re

import pytest

from tests.doubles import Turn

pytestmark = [pytest.mark.slow, pytest.mark.fresh]

UNUSED_BY_A_PLAIN_RUN = {
    "alembic", "byline.agent.provenance", "byline.evals", "byline.interfaces.cli.database",
    "byline.interfaces.web", "byline.sandbox.desktop.virtual", "byline.sandbox.user_desktop",
    "byline.server.voice", "cryptography", "genai_prices", "gguf", "httpx2", "huggingface_hub",
    "jinja2", "mcp", "numpy", "PIL", "playwright", "prompt_toolkit", "pydantic", "rattler", "rich",
    "sqlalchemy.dialects.postgresql", "typer", "xllamacpp",
}  # fmt: skip
LEFT_TO_THE_PROXY = {"byline.llm.compat", "byline.llm.routing.handoff", "byline.proxy.credentials"}
LEFT_TO_THE_DAEMON = {
    "aiohttp", "byline.agent.loop", "byline.llm.providers", "byline.store", "sqlalchemy",
}  # fmt: skip


def imported(log):
    return set(re.findall(r"^import time:.*\| +(\S+)$", log, re.MULTILINE))


def test_a_plain_run_imports_nothing_heavy_that_it_does_not_use(byline, model, daemon, home):
    model.script = [Turn("First."), Turn("Alone."), Turn("By the daemon.")]
    byline("run", "Go")  # It fills the cache.
    byline.env["PYTHONPROFILEIMPORTTIME"] = "1"
    by_command, by_proxy = imported(byline("run", "Go").stderr), imported(home.log.read_text())
    assert "byline.agent.loop" in by_command and "byline.proxy.calls" in by_proxy
    assert not (by_command | by_proxy) & UNUSED_BY_A_PLAIN_RUN
    assert not by_command & LEFT_TO_THE_PROXY

    del byline.env["PYTHONPROFILEIMPORTTIME"]
    daemon.start()
    byline.env["PYTHONPROFILEIMPORTTIME"] = "1"
    by_command = imported(byline("run", "Go").stderr)
    assert "byline.server.api.client" in by_command
    assert not by_command & (UNUSED_BY_A_PLAIN_RUN | LEFT_TO_THE_DAEMON)
