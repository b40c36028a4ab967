import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from byline.store.access.tokens import create_token
from byline.store.ledger.spending import totals
from tests.doubles import Turn, refusal
from tests.proxy.harness import Gateway, hello
from tests.support import PATIENCE, eventually

KIMI = "moonshot/kimi-k3"
# A double's every reply has 20 tokens, and so costs one dollar.
PRICE = f'[models."{KIMI}"]\nprice = {{ input = 0, output = 50_000 }}\n'


@pytest.fixture
def kimi(bare_gateway):
    double = bare_gateway.lane("moonshot")
    double.script += [Turn("Hi")] * 40
    return double


def ask(gateway, name=KIMI, **more):
    return gateway.send("chat", hello("chat", name, max_tokens=20, **more))


@pytest.mark.slow
@pytest.mark.parametrize("table", ["budget", "budgets.Tester"])
@pytest.mark.parametrize("period", ["day", "month"])
def test_money_runs_out_and_comes_back(bare_gateway, kimi, table, period):
    bare_gateway.configure(f"{PRICE}[{table}]\n{period} = 2")
    assert [ask(bare_gateway).status for _ in range(3)] == [200, 200, 429]
    assert (bare_gateway.receipt.status, bare_gateway.receipt.error_kind) == ("refused", "budget")
    assert ask(bare_gateway).json["error"]["code"] == "insufficient_quota"
    bare_gateway.token = create_token(bare_gateway.database, "other", first_party=False)
    assert ask(bare_gateway).status == (429 if table == "budget" else 200)
    bare_gateway.sql("UPDATE spending SET day = '2020-01-31'")
    assert ask(bare_gateway).status == 200


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["day = 2.5", "per_minute = 3"])
def test_limits_hold_when_calls_come_at_once_to_several_proxies(bare_gateway, kimi, home, limit):
    bare_gateway.configure(f"{PRICE}[budget]\n{limit}")
    go_on = threading.Event()
    kimi.script[:] = [Turn("Hi", before=lambda: go_on.wait(PATIENCE))] * 20
    with closing(Gateway(home, bare_gateway.token)) as second, ThreadPoolExecutor(20) as pool:
        calls = [pool.submit(ask, gateway) for gateway in [bare_gateway, second] * 10]
        eventually(lambda: len(bare_gateway.receipts()) == 20)
        go_on.set()
        answers = [call.result() for call in calls]
    assert sorted(answer.status for answer in answers) == [200] * 3 + [429] * 17
    assert all(0 < int(a.headers["retry-after"]) <= 60 for a in answers if a.status == 429)
    assert bare_gateway.sql("SELECT * FROM holds") == []


def test_a_minute_passes_and_a_fallback_is_not_a_second_call(bare_gateway, kimi):
    first = bare_gateway.lane("openai")
    first.script.append(refusal(500, "Oops"))
    bare_gateway.configure(
        f'[budget]\nper_minute = 1\n[routes.r]\nmodels = ["{first.name}", "{KIMI}"]'
    )
    assert [ask(bare_gateway, "r").status for _ in range(2)] == [200, 429]
    bare_gateway.sql("UPDATE admissions SET time = time - 60")
    assert ask(bare_gateway, "r").status == 200


def test_an_unpriced_model_is_refused_unless_it_is_the_users_own(bare_gateway, kimi):
    theirs, mine = (
        bare_gateway.lane("ollama", "theirs"),
        bare_gateway.lane("ollama", "mine", "first_party = true"),
    )
    mine.script.append(Turn("Hi"))
    bare_gateway.configure(
        f'{PRICE}[budget]\nday = 0\n[routes.r]\nmodels = ["{KIMI}", "{mine.name}"]'
    )
    assert "has no price" in ask(bare_gateway, theirs.name).text
    assert ask(bare_gateway, "r").headers["x-byline-model"] == mine.name
    assert f"{KIMI} was passed over, since a budget" in bare_gateway.receipt.reason


def test_leaving_before_the_usage_comes_does_not_dodge_the_budget(bare_gateway, kimi):
    bare_gateway.configure(f"{PRICE}[budget]\nday = 1")
    kimi.script[:] = [Turn("word " * 20, cut=True)]
    ask(bare_gateway, stream=True)
    (total,) = totals(bare_gateway.database, ["model"])
    assert (total["cost"], total["unpriced"], total["guessed"] > 1) == (0, 1, True)
    assert ask(bare_gateway).status == 429


def test_allowed_models(bare_gateway, kimi):
    bare_gateway.lane("openai")
    bare_gateway.configure(
        '[budgets.tester]\nmodels = ["Moonshot/*"]\n[aliases]\nsly = "openai/gpt-5.5"'
    )
    assert [ask(bare_gateway, name).status for name in (KIMI, "openai/gpt-5.5", "sly")] == [
        200,
        403,
        403,
    ]
    listed = [m["id"] for m in bare_gateway.send("/v1/models", method="GET").json["data"]]
    assert listed == ["moonshot/kimi-k3.1-pro", KIMI]


def test_a_deployment_has_its_price_under_any_name(bare_gateway):
    bare_gateway.lane("ollama", "mine", "first_party = true")
    priced = '[models."mine/dear"]\nupstream = "ckpt"\nprice = { input = 1, output = 1 }'
    bare_gateway.configure(f"{priced}\n[budget]\nday = 0")
    assert [ask(bare_gateway, name).status for name in ("mine/dear", "mine/ckpt")] == [429, 429]


def test_an_error_in_place_of_an_answer_spends_nothing(bare_gateway, kimi):
    bare_gateway.configure(f'[models."{KIMI}"]\nprice = {{ input = 9, output = 9 }}')
    kimi.script[:] = [Turn(raw=(200, {}, 'data: {"error": {"message": "Overloaded"}}\n\n'))]
    assert ask(bare_gateway, stream=True).status == 503
    assert [total["guessed"] for total in totals(bare_gateway.database, ["model"])] == [0]


def test_a_free_fallback_answers_while_calls_under_way_hold_the_budget(bare_gateway, kimi):
    mine = bare_gateway.lane("ollama", "mine", "first_party = true")
    mine.script.append(Turn("Hi"))
    weights = f'{{ "{KIMI}" = 99, "{mine.name}" = 1 }}'
    bare_gateway.configure(f"{PRICE}[budget]\nday = 5\n[routes.r]\nweights = {weights}")
    bare_gateway.sql("INSERT INTO holds VALUES ('r-other', '', 5)")
    assert ask(bare_gateway, "r").headers["x-byline-model"] == mine.name
    assert "with a chance of 100%" in bare_gateway.receipt.reason
