"""Two real models with different tokenizers, served in turn under one name by llama.cpp."""

import json

import aiohttp
import pytest

from byline.core.config import Settings
from byline.core.errors import BylineError
from byline.llm.local.model_cache import folder_for, weights_of
from byline.llm.local.runtime import LocalRuntime
from byline.llm.routing import resolve
from tests.evals.probe.gpt2 import distilgpt2
from tests.llm.local.test_real_model import ignore, one_core  # noqa: F401
from tests.support import unavailable

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("model")]


@pytest.fixture
async def weights(home):
    smollm = resolve("local/smollm2-135m-instruct", Settings())
    try:
        async with aiohttp.ClientSession() as http:
            await LocalRuntime(home, http).obtain(smollm, Settings(), ignore)
        return folder_for(home.cache, weights_of(smollm)) / "model.gguf", distilgpt2(home.cache)
    except (BylineError, OSError) as error:
        return unavailable(str(error))


@pytest.mark.usefixtures("one_core")
def test_it_sees_that_one_model_has_taken_the_place_of_another(byline, home, weights):
    def probe(path, status):
        facts = f'path = "{path}"\ncontext = 512\nmax_output = 1'
        home.config.write_text(f'[models."local/mine"]\n{facts}')
        return json.loads(byline("probe", "local/mine", "--json", status=status).stdout)

    first, second = probe(weights[0], 0), probe(weights[1], 1)
    assert (first["tokenizers"], second["tokenizers"]) == (["smollm2"], ["gpt-2"])
    assert (second["changed"], second["compared_with"]) == (True, first["id"])
    assert first["usage"]["cache_read"] > 0  # llama.cpp kept the template from call to call.
