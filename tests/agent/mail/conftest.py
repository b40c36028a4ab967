import re
from email.message import EmailMessage
from email.utils import make_msgid

import pytest
from msgspec.structs import replace

from byline.agent.mail import accounts
from byline.core.config import load_settings
from byline.core.config.mail import MailAccount
from tests.agent.fake_model import call
from tests.mail_servers import PASSWORD, MailServers


@pytest.fixture(scope="package")
def running(cache, tmp_path_factory):
    with MailServers(cache, tmp_path_factory.mktemp("mail")) as servers:
        yield servers


@pytest.fixture
def servers(running):
    running.smtp.reset()
    return running


class MailRig:
    """The stepped agent, with an account on the real servers."""

    def __init__(self, stepped, servers, home):
        self.stepped, self.servers, self.home = stepped, servers, home
        self.sent, self.warnings, self.imap = servers.smtp.received, [], None
        stepped.hooks.warn = self.warnings.append

    async def add(self, name="home", password=PASSWORD, **changes):
        settings = MailAccount(**self.servers.settings(**changes))
        await accounts.add(self.home, name, settings, password)
        runtime, self.address = self.stepped.runtime, settings.address
        runtime.settings = replace(runtime.settings, mail=load_settings(self.home.config).mail)
        self.imap = self.servers.imap.client(self.address)

    def put(self, subject="Hello", text="Hi.", folder="INBOX", flags=(), files=None, **headers):
        message = EmailMessage()
        usual = {"From": "Ann <ann@example.org>", "To": self.address, "Subject": subject}
        usual |= {"Message_ID": make_msgid(domain="x"), "Date": "Mon, 2 Mar 2026 09:00:00 +0100"}
        for name, value in (usual | headers).items():
            message[name.replace("_", "-")] = value
        message.set_content(text, "html" if text.startswith("<") else "plain")
        for name, data in (files or {}).items():
            message.add_attachment(data, "application", "octet-stream", filename=name)
        self.imap.append(folder, message.as_bytes(), flags)

    def stored(self, folder):
        """Each message's flags and bytes."""
        self.imap.select_folder(folder, readonly=True)
        found = self.imap.fetch(self.imap.search(), ["FLAGS", "BODY.PEEK[]"]).values()
        return [(set(it[b"FLAGS"]) - {rb"\Recent"}, it[b"BODY[]"]) for it in found]

    async def ask(self, action, **arguments):
        """The question that the call waits at."""
        state = await self.stepped.ask([call("mail", action=action, **arguments)], "Done.")
        assert state == "waiting", self.result.text
        return self.stepped.question

    async def answer(self, answer):
        await self.stepped.answer(answer)
        assert await self.stepped.go_on() == "over"
        return self.result.text

    async def do(self, action, **arguments):
        """The result of a call that asks nothing."""
        state = await self.stepped.ask([call("mail", action=action, **arguments)], "Done.")
        assert state == "over"
        return self.result.text

    async def ids(self, **arguments):
        return re.findall(r"(?m)^\[id=(\S+)\]", await self.do("search", **arguments))

    async def log(self):
        return await accounts.sent(self.stepped.runtime.store, "home")

    @property
    def result(self):
        return self.stepped.results[-1].result

    @property
    def sources(self):
        return self.stepped.results[-1].sources.mail

    @property
    def shown(self):
        return repr(self.stepped.model.requests)


@pytest.fixture
def unset(stepped, servers, home):
    return MailRig(stepped, servers, home)


@pytest.fixture
async def mail(unset):
    await unset.add()
    return unset
