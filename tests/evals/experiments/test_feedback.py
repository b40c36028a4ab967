import pytest

from byline.store.access.tokens import create_token, revoke_token
from tests.doubles import Turn
from tests.proxy.harness import hello

pytestmark = pytest.mark.slow


def receipt(gateway, model="a/qwen3:8b"):
    return gateway.send("chat", hello("chat", model)).headers["x-byline-receipt"]


def said(cli):
    return [
        (it["receipt"], it["kind"], it["value"], it["over"])
        for it in cli("feedback", "--json").rows
    ]


def test_the_latest_word_on_an_answer_or_a_pair_stands(gateway, cli):
    one, two = receipt(gateway), receipt(gateway)
    for given in ({"thumb": "up"}, {"over": two}, {"score": -0.5}):
        assert gateway.send("/v1/feedback", {"receipt": one, **given}).status == 204
    assert said(cli) == [(one, "preference", 1, two), (one, "score", -0.5, None)]
    cli("feedback", two, "--over", one)
    cli("feedback", one.upper(), "DOWN")
    assert said(cli) == [(two, "preference", 1, one), (one, "thumb", 0, None)]
    cli("feedback", two, "-2")
    cli("feedback", one, "clear")
    assert said(cli) == [(two, "score", -2, None)]


def test_a_token_can_rate_only_its_own_calls(gateway, cli):
    theirs = receipt(gateway)
    gateway.token = create_token(gateway.database, "other", first_party=False)
    own = receipt(gateway)
    for given in ({"receipt": theirs, "thumb": "up"}, {"receipt": own, "over": theirs}):
        answer = gateway.send("/v1/feedback", given)
        assert answer.status == 403 and theirs in answer.json["error"]["message"]
    revoke_token(gateway.database, "other")
    gateway.token = create_token(gateway.database, "other", first_party=False)
    assert gateway.send("/v1/feedback", {"receipt": own, "score": 1}).status == 403
    gateway.token = "nothing"
    assert gateway.send("/v1/feedback", {"receipt": own, "score": 1}).status == 401
    assert said(cli) == []


def test_bad_feedback_is_refused_by_name(gateway, cli):
    own = receipt(gateway)
    cli("kill", "b")
    unsent = receipt(gateway, "b/qwen3:8b")
    for given, status, complaint in [
        ({"receipt": "r-0", "thumb": "up"}, 404, "no receipt 'r-0'"),
        ({"receipt": own, "over": ""}, 404, "no receipt ''"),
        ({"receipt": own}, 400, "exactly one"),
        ({"receipt": own, "thumb": "up", "score": 1}, 400, "exactly one"),
        ({"receipt": own, "thumb": "meh"}, 400, "thumb"),
        ({"receipt": own, "score": 1e300}, 400, "score must be"),
        ({"receipt": own, "reward": 1}, 400, "reward"),
        ({"receipt": own, "over": own}, 400, "to itself"),
        ({"receipt": unsent, "score": 0}, 400, "never sent"),
        (b"[", 400, "The body is wrong"),
    ]:
        answer = gateway.send("/v1/feedback", given)
        assert answer.status == status and complaint in answer.json["error"]["message"], given
    for arguments, complaint in [
        (("r-0", "up"), "no receipt 'r-0'"),
        ((own, "nan"), "score must be"),
        ((own, "great"), "up, down"),
        (("last", "up"), "no answer yet"),
    ]:
        assert complaint in cli("feedback", *arguments, status=2).stderr
    assert said(cli) == []


def test_the_agents_answers_are_rated_from_chat_and_the_api(byline, daemon, model, cli):
    model.script = [Turn("One."), Turn("Two.")]
    byline("chat", input="Hi\n/bad\nMore\n")
    cli("feedback", "last", "0.9")
    one, two = (it["id"] for it in cli("receipts", "--json").rows)
    daemon.start().post("/feedback", receipt=two, over=one)
    assert said(cli) == [
        (one, "thumb", 0, None),
        (two, "score", 0.9, None),
        (two, "preference", 1, one),
    ]
    assert daemon.http.post("/feedback", json={"receipt": "r-0", "score": 1}).status_code == 404
