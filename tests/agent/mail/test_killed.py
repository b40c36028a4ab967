"""A real daemon, killed while the mail server has the message and has not yet answered."""

import asyncio
import json

import pytest

from byline.agent.mail import accounts
from byline.core.config.mail import MailAccount
from tests.doubles import Turn, call
from tests.mail_servers import PASSWORD
from tests.server.test_waiting import asked_in, stored


@pytest.mark.slow
def test_after_kill_9_the_message_is_not_sent_again(daemon, model, servers, home, workspace):
    asyncio.run(accounts.add(home, "home", MailAccount(**servers.settings()), PASSWORD))
    send = call("mail", action="send", to=["bob@example.net"], subject="Hi", text="Hello")
    model.script = [Turn(calls=[send]), Turn("I cannot tell.")]
    servers.smtp.on_data = lambda *_: daemon.process.kill()
    session, asked = asked_in(daemon.start(), workspace)
    daemon.post(f"/approvals/{asked['id']}", answer="once")
    daemon.process.communicate()
    daemon.http.close()
    daemon.start().finish(session)
    assert len(servers.smtp.received) == 1
    assert "Byline cannot tell whether" in json.dumps(stored(daemon, session))
    assert "may or may not have been sent" in json.dumps(model.requests[-1])
