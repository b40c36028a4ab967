"""The tool of docs/add-a-tool.md, as a user meets it."""

import re
import sys

import pexpect
import pytest
from playwright.sync_api import expect

from tests import support
from tests.doubles import Turn, call

pytestmark = [pytest.mark.slow, pytest.mark.fresh]

WITH_THE_LINE = f"""
import sys
sys.path.append({str(support.ROOT)!r})
from byline.__main__ import main
from byline.agent.tools.registry import TOOLSETS
TOOLSETS.append("examples.expenses:ExpenseTools")
main()
"""


def test_a_new_tool_shows_in_the_terminal_and_on_the_page(
    byline, daemon, model, visit, workspace, monkeypatch
):
    monkeypatch.setattr(byline, "_command", [sys.executable, "-c", WITH_THE_LINE])
    tea, boat = call("expense", dollars=5, item="tea"), call("expense", dollars=5e3, item="<b>boat")
    model.script = [Turn(calls=[tea]), Turn("Noted."), Turn(calls=[boat]), Turn("Left out.")]
    daemon.start()

    terminal = byline.terminal("run", "I bought tea")
    terminal.expect_exact("> expense $5.00 for tea")
    terminal.expect_exact("Record $5.00 for tea?")
    terminal.expect_exact("[y/N]")
    terminal.sendline("y")
    terminal.expect("Noted.")
    terminal.expect(pexpect.EOF)

    page = visit(f"/c/{daemon.get('/sessions')[0]['id']}")
    expect(page.locator("article .step summary")).to_have_text(
        re.compile(r"\$5.00 for tea\s*Allowed once")
    )
    page.get_by_label("Message", exact=True).fill("And a boat")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Approval")).to_contain_text("Record $5,000.00 for <b>boat?")
    expect(page.get_by_label("Approval").get_by_role("button")).to_have_text(["Allow once", "Deny"])
    page.get_by_role("button", name="Deny").click()
    expect(page.locator("article .step summary").last).to_have_text(re.compile(r"<b>boat\s*Denied"))
    assert (workspace / "expenses.md").read_text() == "- $5.00 for tea\n"


def test_the_guide_shows_the_example_as_it_is():
    guide = (support.ROOT / "docs/add-a-tool.md").read_text()
    example = (support.ROOT / "examples/expenses.py").read_text()
    shown = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]
    assert shown == example.partition("\n\n")[2]
