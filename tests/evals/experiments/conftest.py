from functools import partial

import pytest

from tests.agent.conftest import add_lane, harness  # noqa: F401
from tests.commands import command
from tests.doubles import Turn
from tests.proxy.conftest import bare_gateway  # noqa: F401


@pytest.fixture
def cli(home):
    return partial(command, home)


@pytest.fixture
def gateway(bare_gateway):  # noqa: F811
    """Its lanes `a`, `b` and `c` answer with their own names. `c` is first-party."""
    for name in "abc":
        double = bare_gateway.lane("ollama", name, "first_party = true" if name == "c" else "")
        double.improvise = lambda _, name=name: Turn(name)
    return bare_gateway
