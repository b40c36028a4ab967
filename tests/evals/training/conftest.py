from functools import partial

import pytest

from byline.core.config.keys import store_key
from tests.agent.conftest import add_lane, harness  # noqa: F401
from tests.commands import command
from tests.doubles import Turn
from tests.doubles.trainers import VllmDouble
from tests.proxy.conftest import bare_gateway  # noqa: F401


@pytest.fixture
def cli(home):
    return partial(command, home)


@pytest.fixture
def gateway(bare_gateway):  # noqa: F811
    """`cloud` is Claude. `own` and the trainer's `lab` are first-party."""
    bare_gateway.cloud = bare_gateway.lane("anthropic", "cloud")
    bare_gateway.own = bare_gateway.lane("ollama", "own", "first_party = true")
    bare_gateway.lab = bare_gateway.lane("chat", "lab", "first_party = true", VllmDouble())
    for double in bare_gateway.lanes.values():
        double.improvise = lambda _, double=double: Turn(f"By {double.name}.")
    return bare_gateway


@pytest.fixture
def trainer(byline, home):
    """Starts a self-hosted server, which is by default the trainer's own."""
    started = []

    def start(kind=VllmDouble, name="lab", first_party=True):
        started.append(double := kind())
        double.name = f"{name}/policy"
        store_key(home, name, double.key)
        byline.configure(f'[lanes.{name}]\nkind = "chat"\nbase_url = "{double.url}"')
        if first_party:
            byline.configure("first_party = true")
        return double

    yield start
    for double in started:
        double.close()
