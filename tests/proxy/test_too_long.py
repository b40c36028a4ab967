import pytest

from tests.doubles import Turn
from tests.proxy.harness import every_client, hello

SMALL, LARGE = "anthropic/claude-opus-4-8", "openai/gpt-5.5"
TWENTY_MB = "word " * 4_000_000


@every_client
@pytest.mark.parametrize("kind", ["anthropic", "ollama"], ids=["known", "unknown"])
def test_a_20_mb_message_never_leaves(gateway, dialect, kind):
    double = gateway.lanes[kind]
    answer = gateway.send(dialect, hello(dialect, double.name, TWENTY_MB))
    assert (answer.status, double.requests) == (400, [])
    assert "20,000,000 bytes is too long, and was not sent" in answer.json["error"]["message"]
    assert (gateway.receipt.status, gateway.receipt.error_kind) == ("refused", "context_overflow")


def test_a_message_that_might_fit_is_left_to_the_provider(gateway):
    gateway.configure(f'[models."{SMALL}"]\ncontext = 10000')
    gateway.lanes["anthropic"].script.append(Turn("It fits."))
    assert gateway.send("chat", hello("chat", SMALL, "understanding " * 4500)).status == 200


def test_a_route_takes_it_to_a_model_that_can_hold_it(gateway):
    small, large = gateway.lanes["anthropic"], gateway.lanes["openai"]
    gateway.configure(
        f'[routes.any]\nmodels = ["{SMALL}", "{LARGE}"]\n'
        f'[models."{SMALL}"]\ncontext = 10000\n[models."{LARGE}"]\ncontext = 30000'
    )
    large.script.append(Turn("It fits."))
    # By the usual estimate it fits neither, so the route tries them in their order.
    assert gateway.send("chat", hello("chat", "any", "understanding " * 10_000)).status == 200
    assert (len(small.requests), len(large.requests)) == (0, 1)
