import re

import pytest

from byline.core.config import load_settings
from tests.agent.fake_model import call
from tests.doubles import calendar_server
from tests.doubles.calendar_server import PASSWORD, Owner, Relay


@pytest.fixture(scope="session")
def radicale(tmp_path_factory):
    with calendar_server.radicale(tmp_path_factory.mktemp("radicale")) as server:
        yield server


@pytest.fixture
def owner(radicale):
    return Owner(radicale)


@pytest.fixture
def relay(radicale):
    with Relay(radicale) as server:
        yield server


class Assistant:
    """The agent, with the calendar `home` on Radicale."""

    def __init__(self, rig, home, table):
        self.rig, self.home, self.table, self.notices = rig, home, table, []
        rig.runtime.tell = self.notices.append
        self.configure()

    def configure(self, more=""):
        head = 'default = "anthropic/claude-opus-4-8"\ntimezone = "Europe/Berlin"\n'
        self.home.config.parent.mkdir(parents=True, exist_ok=True)
        self.home.config.write_text(f"{head}[calendars.home]\n{self.table}\n{more}")
        self.rig.runtime.settings = load_settings(self.home.config)

    async def ask(self, action, **arguments):
        """The result, or None if there is a question."""
        state = await self.rig.ask([call("calendar", action=action, **arguments)], "Done.")
        return self._result(state)

    async def answer(self, answer="once"):
        await self.rig.answer(answer)
        return self._result(await self.rig.go_on())

    async def do(self, action, **arguments):
        assert (refusal := await self.ask(action, **arguments)) is None, refusal
        return await self.answer()

    async def id_on(self, day):
        return re.search(r"\[id=(.*?)\]", await self.ask("list", start=day, end=day))[1]

    async def times(self, start="2041-03-01", end="2041-04-30"):
        listed = await self.ask("list", start=start, end=end)
        return re.findall(r"\] \w+ \d+-([\d-]+(?: [\d:]+)?)", listed)

    def _result(self, state):
        return None if state == "waiting" else self.rig.results[-1].result.text


@pytest.fixture
def assistant(stepped, home, owner, relay, monkeypatch):
    monkeypatch.setenv("CALENDAR_PASSWORD", PASSWORD)
    table = f'url = "{relay.url}"\nuser = "{owner.user}"\npassword_env = "CALENDAR_PASSWORD"'
    return Assistant(stepped, home, table + '\nemail = "me@example.org"')
