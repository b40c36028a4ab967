"""`byline doctor --live` on a real model, served by llama.cpp."""

import json

import pytest

from tests.llm.local.test_real_model import MODEL, one_core, runtime  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("model")]


@pytest.mark.usefixtures("runtime", "one_core")
def test_the_local_model_streams_and_caches_for_nothing(byline):
    byline.configure(f'[models."{MODEL}"]\nmax_output = 80')  # It tends to run on to the limit.
    done = byline("doctor", "--live", MODEL, "--json")
    report = json.loads(done.stdout)
    found = {it["check"]: it["status"] for it in report["checks"]}
    assert [it for it in report["checks"] if it["error"]] == []
    assert [found[it] for it in ("cache", "model", "usage", "price", "context")] == ["ok"] * 5
    assert found["image"] == found["reasoning"] == "skipped"
    assert report["cost"] == 0 and "That costs nothing" in " ".join(done.stderr.split())
