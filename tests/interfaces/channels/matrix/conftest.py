import pytest

from tests.interfaces.channels.matrix.person import Person
from tests.interfaces.channels.matrix.synapse import running


@pytest.fixture(scope="session")
def synapse(cache, tmp_path_factory):
    with running(cache, tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture
async def device(synapse, tmp_path):
    """Signs in a new device, of a new user unless one is given."""
    made = []

    async def make(user=None, room=None):
        made.append(person := Person(synapse, user or synapse.register("ada"), tmp_path))
        person.room = room
        return await person.sign_in()

    yield make
    for person in made:
        await person.client.close()
