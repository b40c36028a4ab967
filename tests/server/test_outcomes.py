"""What every interface says of a call that did not finish, and of a turn's total."""

from types import SimpleNamespace

import pytest

from byline.agent.details import CommandEnded, NotAllowed, RefusedHost, Stopped
from byline.interfaces.acp.tool_calls import finished
from byline.interfaces.cli.conversations.results import result_lines
from byline.interfaces.cli.conversations.screen import describe_result
from byline.server.events import CallInfo, ResultEvent
from byline.server.reports.bylines import total


@pytest.mark.parametrize(
    ("details", "refused", "words"),
    [
        (NotAllowed(), (), "denied"),
        (Stopped(had_begun=True), (), "stopped"),
        (Stopped(had_begun=False), (), "not run"),
        (CommandEnded(56), (RefusedHost("a.test", 443, False),), "connection denied"),
        (NotAllowed(), (RefusedHost("nas", 80, True),), "host not allowed"),
    ],
)
def test_the_terminal_and_an_editor_say_why(details, refused, words):
    call = CallInfo("1", "tool", "{}", "")
    result = ResultEvent("s", call, "Some text.", True, (), details, refused=refused)
    assert describe_result(result) == f"  {words}: Some text."
    assert any(words in line.plain for line in result_lines(result, 80))
    assert finished("1", result, False, "/w").title.lower() == f"{words}: tool"


def test_a_call_with_no_price_does_not_pass_for_a_free_one():
    calls = [SimpleNamespace(cost=it, status="ok", duration_ms=600) for it in (0.0112, None)]
    assert total(calls) == "2 calls, 1 with no price · at least $0.0112 · 1.2 s"
