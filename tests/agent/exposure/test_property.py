"""`seen` against what the providers really received, with a model that acts at random."""

import json
import os
import random
import subprocess
from contextlib import suppress

import pytest

from byline.agent.exposure.seen import who_saw
from byline.core.config import Settings
from byline.core.errors import UsageError
from byline.server.schemas import Attachment, NewModel
from byline.store import Database
from tests.doubles import Turn, call

pytestmark = pytest.mark.slow

WORDS = (
    "heron", "egret", "stork", "crane", "ibis", "plover", "curlew", "snipe", "dunlin", "avocet",
    "marsh", "reed", "weir", "ford", "bank", "dawn", "dusk", "frost", "rain", "wind", "wades",
)  # fmt: skip
USED = ("a.txt", "b.csv", "docs/c.md", "docs/deep/d.txt", "e.txt", "f.txt")
UNTOUCHED = ("quiet.txt", "docs/deep/quiet.md")
COMMANDS = (
    "cat {0}", "cat -n {0}", "head -1 {0}", "tail -1 {0} | tr a-z A-Z", "wc {0}", "ls -lR",
    "grep -Hn {2} {0}", "cp {0} {1}", "cat {1}", "mkdir -p n{2}; cp {0} n{2}/x; cat n{2}/x",
    "git show HEAD:{0}", "git log -p -- {0}", "sort {0} >{1}; head -2 {1}",
    "python3 -c 'import json; print(json.dumps(open(\"{0}\").read()))'",
)  # fmt: skip


class World:
    """Files whose every line has a word of its own, by which a request gives it away."""

    def __init__(self, harness, dice):
        self.harness, self.dice, self.lines = harness, dice, {}
        for name in (*USED, *UNTOUCHED):
            marks = ["".join(dice.choices("bcdfghjklmnpqrstvwxz", k=8)) for _ in range(4)]
            self.lines[name] = {mark: self._line(mark) for mark in marks}
            harness.put(name, self.text(name))

    def _line(self, mark):
        words = self.dice.choices(WORDS, k=self.dice.randint(5, 14))
        words.insert(self.dice.randint(0, len(words)), mark)
        return " ".join(words).capitalize() + "."

    def text(self, name):
        return "".join(f"{line}\n" for line in self.lines[name].values())

    def files_in(self, requests):
        sent = json.dumps(requests).lower()
        return {name for name, lines in self.lines.items() if any(it in sent for it in lines)}

    def reply(self, request):
        dice, sent = self.dice, json.dumps(request).lower()
        known = [line for it in self.lines.values() for mark, line in it.items() if mark in sent]
        quoted = dice.choice([*known, "Nothing yet."])
        if not request.get("tools") or dice.random() < 0.3:
            return Turn(f"It says: {quoted}")
        return Turn(calls=[self._call(quoted) for _ in range(dice.randint(1, 2))])

    def _call(self, quoted):
        dice, harness = self.dice, self.harness
        name, scratch, word = dice.choice(USED), dice.choice("xyz"), dice.choice(WORDS)
        command = call("bash", command=dice.choice(COMMANDS).format(name, scratch, word))
        others = [
            call("read", path=dice.choice([name, scratch])),
            call("search", pattern=word, path=name),
            call("write", path=scratch, content=quoted),
            call("remember", text=quoted),
            call("recall", query=f"says {word}"),
            call(
                "subagent", task=quoted, model=dice.choice([harness.own.name, harness.cloud.name])
            ),
        ]
        return dice.choice([command] * 6 + others)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BYLINE_TEST_SEEDS", 3))))
async def test_seen_agrees_with_what_was_received(harness, byline, home, workspace, seed):
    byline.configure("[limits]\nsteps = 4\ndepth = 1")
    cloud, own, dice = harness.cloud, harness.own, random.Random(seed)
    world = World(harness, random.Random(f"model {seed}"))
    cloud.improvise = own.improvise = world.reply
    for command in ("init", f"add {' '.join(USED[:4])}", "commit -m One"):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *identity, *command.split()], cwd=workspace, capture_output=True, check=True
        )
    sessions, marked_at = [await harness.new()], {}

    for turn in range(20):
        name, luck = dice.choice(USED), dice.random()
        if turn in (9, 14):  # Git does not track these two, or no turn could begin.
            name = USED[4 + len(marked_at)]
            byline("privacy", "mark", name)
            marked_at[name] = len(cloud.requests)
        if dice.random() < 0.4:
            sessions.append(await harness.new(model=dice.choice([cloud.name, own.name])))
        session, text, attachments = dice.choice(sessions[-3:]), "Go on", ()
        if luck < 0.25:
            await harness.post(session, "model", NewModel(dice.choice([cloud.name, own.name])))
        elif luck < 0.40:
            attachments = (Attachment(name="upload.txt", data=world.text(name).encode()),)
        elif luck < 0.55:
            text = f"What of this: {dice.choice(list(world.lines[name].values()))} Be brief."
        with suppress(UsageError):  # It holds something that is private.
            await harness.say(session, text, attachments=attachments)

    for name, count in marked_at.items():
        assert name not in world.files_in(cloud.requests[count:])
    with Database(home.store) as database:
        rows = {
            name: who_saw(workspace / name, database, Settings()).sightings for name in world.lines
        }
    for lane, double in (("cloud", cloud), ("own", own)):
        shown = {
            name
            for name, sightings in rows.items()
            if any((it.lane, it.exposure) == (lane, "shown") for it in sightings)
        }
        received = world.files_in(double.requests)
        assert shown == received != set()
        listed = {row.get("path") for row in byline.rows("seen", "--by", lane)}
        assert listed.isdisjoint(str(workspace / name) for name in UNTOUCHED)
    assert [rows[name] for name in UNTOUCHED] == [[], []]
    assert cloud.rejections == own.rejections == []
