import pytest

from byline.core.config import Home
from tests.doubles import DOUBLES
from tests.proxy.harness import Gateway


@pytest.fixture(scope="session")
def shared_gateway(tmp_path_factory, cache):
    gateway = Gateway(Home(tmp_path_factory.mktemp("home"), cache))
    for kind in DOUBLES:
        gateway.lane(kind)
    yield gateway
    gateway.close()


@pytest.fixture
def gateway(shared_gateway):
    """Has a lane of each kind, named after it. Its store lasts from test to test."""
    shared_gateway.reset()
    return shared_gateway


@pytest.fixture
def bare_gateway(home):
    """Has no lanes, and a store of its own."""
    gateway = Gateway(home)
    yield gateway
    gateway.close()
