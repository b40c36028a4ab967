import os
import re

import msgspec
import pytest

from byline.agent.shopping import settlement
from byline.agent.shopping.orders import list_orders
from byline.agent.shopping.stores import Shopper
from byline.core.config import load_settings
from tests.agent.fake_model import call
from tests.agent.shop.user import fill_wallet
from tests.doubles.merchant import Merchant


class Shopping:
    """A user with one store, `florist`, and the agent with a scripted model."""

    def __init__(self, rig, merchant):
        self.rig, self.merchant, self.home = rig, merchant, rig.runtime.home
        self.questions, self.warnings = [], []
        rig.hooks.warn = self.warnings.append

    def configure(self, more="", is_listed=True):
        store = f'stores.florist.url = "{self.merchant.url}"' if is_listed else ""
        self.home.config.write_text(
            f'default = "anthropic/claude-opus-4-8"\n[shopping]\n'
            f'profile = "{self.merchant.profile_url}"\n{store}\n{more}'
        )
        self.rig.runtime.settings = load_settings(self.home.config)

    async def __call__(self, action, *answers, origin=None, **arguments):
        """One call. An answer may be a function, which runs while the user is asked."""
        answers, self.questions = list(answers), []
        script = [call("shop", action=action, **arguments)], "Done."
        state = await self.rig.ask(*script, origin=origin)
        while state == "waiting":
            self.questions.append(self.rig.question)
            answer = answers.pop(0)
            await self.rig.answer(answer() if callable(answer) else answer)
            state = await self.rig.go_on()
        assert not answers
        self.details = self.rig.results[-1].details
        return self.rig.results[-1].result.text

    async def checkout(self, *answers, item="roses-12", **more):
        self.said = await self("checkout", *answers, items=[{"id": item, "quantity": 1}], **more)
        return re.search(r"\[checkout=(\w+)\]", self.said)[1]

    async def orders(self):
        return await self.rig.runtime.store.read(list_orders, True)

    @property
    def shopper(self):
        return Shopper(self.home, self.rig.runtime.store, self.rig.runtime.settings)

    @property
    def seen_by_model(self):
        return msgspec.json.encode(self.rig.model.requests).decode()

    @property
    def completions(self):
        return [it[3] for it in self.merchant.requests if it[0] == "complete_checkout"]


@pytest.fixture
async def shop(stepped, home, monkeypatch):
    monkeypatch.setattr(settlement, "PAUSES", (0, 0, 0, 0))
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # Loading them takes longer than a purchase.
    # The client's own tests hold it to the schemas.
    async with Merchant(validate=False, identify=False) as merchant:
        fill_wallet(home, merchant.url)
        (shopping := Shopping(stepped, merchant)).configure()
        yield shopping
