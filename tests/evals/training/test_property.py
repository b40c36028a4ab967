"""Whoever answers, however histories are cut and consent changes, no barred byte gets out.

Everything that is said carries a mark of its own. `Oracle` knows which marks may go where, by the
rules in the manual and none of Byline's code.
"""

import json
import random
import re

import pytest

from byline.server.schemas import NewModel
from tests.doubles import Turn, call, refusal
from tests.doubles.trainers import spelt
from tests.proxy.sdks import TALKS

MARK = re.compile(r"zq\d+x")
WORDING = (
    "{0} is what had {0} to be said {0} about the matter {0} at hand, and {0} not one word {0}."
)
SENTENCE = re.compile(WORDING.format(MARK.pattern))
OURS = ("own", "lab")


class Oracle:
    def __init__(self, cli, seed, scope):
        self.cli, self.dice, self.scope = cli, random.Random(seed), scope
        self.marks = {}  # Each with its conversation, and what held when it was made.
        self.everyone, self.own_word, self.pointed = False, {}, {}
        self.conversation, self.private = None, set()
        self.reached, self.exported, self.leaked = set(), set(), []

    def consents(self, conversation):
        return self.own_word.get(conversation, self.everyone)

    def sentence(self, is_allowed=True):
        mark, here = f"zq{len(self.marks)}x", self.conversation
        self.marks[mark] = here, is_allowed, self.consents(here)
        return WORDING.format(mark)

    def may_go(self, mark, to_server=False):
        conversation, is_allowed, had_consent = self.marks[mark]
        since = self.pointed.get(self.conversation) if to_server else None
        is_pointed = since is not None and int(mark[2:-1]) >= since
        is_allowed &= conversation not in self.private
        return is_allowed and (is_pointed or (had_consent and self.consents(conversation)))

    def change_something(self):
        here, luck = self.conversation, self.dice.random()
        if not self.marks:  # The first conversation is all clear, so that something does get out.
            self.everyone, self.pointed[here], self.first = True, 0, here
            self.cli("consent", "on")
            self.cli("trainer", "set", "lab/policy", *self.scope(here))
        elif here == self.first:
            self.exported |= {*MARK.findall(self.cli("export", "-f", "sft", status=None).stdout)}
        elif luck < 0.12:
            self.everyone = not self.everyone or self.dice.random() < 0.3
            self.cli("consent", "on" if self.everyone else "off")
            if not self.everyone:
                self.own_word = {it: word for it, word in self.own_word.items() if not word}
        elif luck < 0.22:
            self.own_word[here] = self.dice.random() < 0.7
            self.cli("consent", "on" if self.own_word[here] else "off", *self.scope(here))
        elif luck < 0.4 and here in self.pointed:
            self.cli("trainer", "unset", *self.scope(here))
            del self.pointed[here]
        elif luck < 0.45 and self.own_word.get(here, True):
            self.cli("trainer", "set", "lab/policy", *self.scope(here))
            self.pointed.setdefault(here, len(self.marks))

    def play(self, name, double, acts):
        """A summary repeats all that its writer was shown, and an answer may quote some."""

        def improvise(request):
            shown = json.dumps(request)
            if name == "lab":
                self.reached |= {*MARK.findall(shown)}
                self.leaked += [it for it in MARK.findall(shown) if not self.may_go(it, True)]
            said, thinking = self.sentence(name in (*OURS, "marked")), self.sentence(name in OURS)
            thinking = thinking.upper().replace("ZQ", "zq").replace("X ", "x ")  # Never quoted.
            if (quotable := SENTENCE.findall(shown)) and self.dice.random() < 0.15:
                said += f' <quote>"{self.dice.choice(quotable)}"</quote>'
            if self.dice.random() < 0.1:
                return Turn("Done.", [], thinking)
            if "<record>" in shown:
                return Turn(" ".join([said, *dict.fromkeys(SENTENCE.findall(shown))]), [], thinking)
            return acts(said, thinking, shown) or Turn(f"{said} {'Padding. ' * 200}", [], thinking)

        double.improvise = improvise

    def check_exports(self):
        receipts = [it for it in self.cli("receipts", "--json").rows if it["status"] == "ok"]
        for receipt in self.dice.sample(receipts, min(len(receipts), 12)):
            self.cli("feedback", receipt["id"], self.dice.choice(["up", "up", "down"]))
        for receipt in receipts:
            if receipt["copies"]:
                self.cli("feedback", receipt["id"], "--over", receipt["copies"], status=None)
        for form in ("sft", "dpo", "kto", "atif", "rollouts"):
            done = self.cli("export", "-f", form, status=None)
            ids = (
                row.get(key, ()) for row in done.rows for key in ("prompt_ids", "completion_ids")
            )
            out = {*MARK.findall(done.stdout + "".join(map(spelt, ids)))}
            assert [it for it in out if not self.may_go(it)] == [], form
        assert [(it, self.marks[it]) for it in dict.fromkeys(self.leaked)] == []

    def check_the_test(self):
        assert self.reached and self.exported and not all(map(self.may_go, self.marks))


def route(doubles):
    """Each call on it has a first-party shadow, so that there are pairs to prefer."""
    return (
        f'[models."{doubles["marked"].name}"]\ntrainable = true\n'
        f'[routes.smart]\nmodels = ["{doubles["own"].name}"]\n'
        f'[experiments.trial]\nroute = "smart"\nshadows = ["{doubles["own"].name}"]\n'
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 8])
def test_nothing_barred_leaks_from_outside_clients_conversations(gateway, cli, seed):
    oracle = Oracle(cli, seed, lambda session: ("--token", "tester", "--session", session))
    dice, doubles = oracle.dice, dict(gateway.lanes)
    doubles["marked"] = gateway.lane("deepseek", "marked")
    doubles["open"] = gateway.lane("fireworks", "open")
    doubles["masked"] = gateway.lane("openai", "masked", "first_party = true")
    gateway.configure(route(doubles))

    def acts(said, thinking, _):
        return dice.random() < 0.4 and Turn("", [call("weather", city=said)], thinking)

    for name, double in doubles.items():
        oracle.play(name, double, acts)
    models = [it.name for name, it in doubles.items() if name != "lab"]
    models += ["smart"] * 2 + [gateway.own.name] * 3
    for number in range(12):
        oracle.conversation = f"s{number}"
        oracle.change_something()
        dialect = dice.choice([*TALKS])
        talk = TALKS[dialect](gateway, dice.random() < 0.5, dice.random() < 0.5, oracle.sentence())
        talk.headers = {"x-byline-session": oracle.conversation}
        for _ in range(dice.randint(2, 7)):
            if is_summary := dice.random() < 0.15:
                talk.say("<record> Sum it up.")
            try:
                heard = talk.ask(dice.choice(models))
            except talk.library.APIStatusError:
                assert gateway.receipt.status == "refused"
                break
            gateway.settle()
            oracle.change_something()
            if is_summary:
                talk.history = []
                talk.say(f"So far: {heard.text} {'Go on. ' * 30}")
            elif heard.calls:
                talk.answer()
            else:
                if dice.random() < 0.1:
                    talk.history += [{"role": "assistant", "content": oracle.sentence(False)}]
                talk.say(oracle.sentence())
        if number % 4 == 3:
            oracle.check_exports()
    oracle.check_the_test()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [5, 7])
async def test_nothing_barred_leaks_from_the_agents_sessions(
    harness, cli, byline, trainer, seed, tmp_path
):
    oracle = Oracle(cli, seed, lambda session: ("--session", session))
    dice, doubles = oracle.dice, {"cloud": harness.cloud, "own": harness.own, "lab": trainer()}
    for name in ("marked", "open"):
        doubles[name] = trainer(name=name, first_party=False)
    byline.configure(route(doubles).partition("[experiments")[0])
    models = [it.name for name, it in doubles.items() if name != "lab"] + [harness.own.name] * 3

    def acts(said, thinking, shown):
        luck = dice.random()
        if luck < 0.12 and len(shown) > 9000:
            return refusal(400, "prompt is too long: 9 tokens > 8 maximum")
        made = [
            call("write", path=dice.choice("ab"), content=said),
            call("bash", command="cat a b"),
            call("remember", text=said),
            call("recall", query="matter hand"),
            call("subagent", task=said, model=dice.choice(models)),
        ]
        return luck < 0.5 and Turn("", [dice.choice(made)], thinking)

    for name, double in doubles.items():
        oracle.play(name, double, acts)
    for number in range(8):
        (workspace := tmp_path / f"work{number}").mkdir()
        oracle.conversation = session = await harness.new(workspace=workspace)
        for _ in range(dice.randint(2, 5)):
            oracle.change_something()
            await harness.post(session, "model", NewModel(dice.choice(models)))
            await harness.say(session, oracle.sentence())
        if number % 4 == 1:
            await harness.post(session, "private")
            oracle.private.add(session)
        if number % 4 == 3:
            oracle.check_exports()
    oracle.check_the_test()
