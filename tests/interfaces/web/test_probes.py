"""The Probe button on the Lanes page."""

import pytest

from tests.evals.probe.lanes import serve

pytestmark = pytest.mark.slow


def test_it_states_the_cost_and_calls_nothing_until_that_is_agreed(model, signed_in):
    serve(model, "o200k")
    client, form = signed_in(), {"model": model.name}
    asked = client.post("/control/probe", data=form, headers={"accept": "application/json"})
    question = asked.json()["question"]
    assert "at most $" in question["detail"] and model.requests == []
    assert client.post("/control/probe", data=form | {"agreed": question["token"]}).is_redirect
    shown = client.get("/control").text
    assert "Disagrees with its name" in shown and "Probe (about $0." in shown
