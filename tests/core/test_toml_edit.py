"""An edit of config.toml changes what it was asked to, and loses no comment and no order."""

import copy
import itertools
import json
import random
import re
import tomllib

from byline.core.config import load_settings
from byline.core.config.load import change_settings
from byline.core.config.toml_edit import edited

NAMES = ("a", "b", "c-d", "work/x.1", "é #")
SCALARS = {
    "1_000": 1000,
    "true": True,
    "2.5": 2.5,
    '"x # \\" ]"': 'x # " ]',
    "'y, }'": "y, }",
    '"""\n[a]\n# text""""': '[a]\n# text"',
    "''''q' = 1'''": "'q' = 1",
}


class Writer:
    """Writes random data in a random mix of TOML's forms, with numbered comments."""

    def __init__(self, seed):
        self.random, self.count = random.Random(seed), itertools.count()

    def data(self, depth):
        pick, scalars = self.random, [*SCALARS.values()]
        if depth and pick.random() < 0.65:
            return self.table(depth)
        if pick.random() < 0.1:
            return [{"a": pick.choice(scalars)}, {"b": 1000}]
        return pick.choice([pick.choice(scalars), pick.sample(scalars, pick.randrange(4))])

    def table(self, depth):
        return {
            it: self.data(depth - 1) for it in self.random.sample(NAMES, self.random.randint(1, 3))
        }

    def comment(self):
        return self.random.choice(["", f" # note{next(self.count)} \"it's [x]"])

    def key(self, names):
        spelt = (it if re.fullmatch("[a-z-]+", it) else json.dumps(it) for it in names)
        return self.random.choice([".", " . "]).join(spelt)

    def value(self, it):
        if isinstance(it, dict):
            return "{" + ", ".join(f"{self.key(k)}={self.value(v)}" for k, v in leaves(it)) + " }"
        if not isinstance(it, list):
            return next(text for text, meant in SCALARS.items() if meant == it)
        if self.random.random() < 0.5:
            return f"[{', '.join(map(self.value, it))}]"
        return (
            f"[{self.comment()}\n"
            + "".join(f" {self.value(v)},{self.comment()}\n" for v in it)
            + "]"
        )

    def lines(self, table, path=()):
        later = []
        for name, it in table.items():
            form = self.random.choice(["header", "header", "dotted", "inline"])
            is_tables = isinstance(it, list) and it and isinstance(it[0], dict)
            if form == "header" and (isinstance(it, dict) or is_tables):
                later.append(((*path, name), it))
                continue
            for key, value in leaves({name: it}) if form == "dotted" else [((name,), it)]:
                yield self.comment()
                yield f"{self.key(key)} = {self.value(value)}{self.comment()}"
        for key, it in later:
            for one in it if isinstance(it, list) else [it]:
                body = [*self.lines(one, key)]
                header = f"[[{self.key(key)}]]" if isinstance(it, list) else f"[{self.key(key)}]"
                is_implied = isinstance(it, dict) and body[1].startswith("[")
                if not is_implied or self.random.random() < 0.5:
                    yield from (self.comment(), header + self.comment())
                yield from body


def leaves(table, path=()):
    for name, it in table.items():
        yield from leaves(it, (*path, name)) if isinstance(it, dict) else [((*path, name), it)]


def test_no_edit_loses_a_comment_or_moves_another_setting():
    for seed in range(500):
        writer = Writer(seed)
        pick, data = writer.random, writer.table(3)
        end = pick.choice(["\n", "\r\n"])
        text = ("\n".join(writer.lines(data)) + pick.choice(["", "\n"])).replace("\n", end)
        assert tomllib.loads(text) == data
        wanted = table = copy.deepcopy(data)
        key = (pick.choice([*data, "new"]),)
        while isinstance(table.get(key[-1], {}), dict) and pick.random() < 0.65:
            table = table.setdefault(key[-1], {})
            key += (pick.choice([*table, "new"]),)
        value = pick.choice([None, writer.data(0), writer.data(2)])
        table[key[-1]] = value

        after = edited(text, key, value)
        found = dict(leaves(tomllib.loads(after)))
        assert found == {k: v for k, v in leaves(wanted) if v is not None}, seed
        assert sorted(re.findall("# note.*]", after)) == sorted(re.findall("# note.*]", text)), seed
        others = [k for k, _ in leaves(tomllib.loads(text)) if k[: len(key)] != key]
        assert [k for k in found if k in others] == others, seed
        assert "\n" not in after.replace(end, ""), seed
        if value is None and "{" not in text:
            assert re.findall(r"note\d+", after) == re.findall(r"note\d+", text), seed


def test_the_file_reads_as_its_owner_would_have_left_it(tmp_path):
    (path := tmp_path / "config.toml").write_text(
        "[routes.Old]  # For now.\nmodels = ['local/default']\n\n"
        "# Cheap first.\n[routes.smart]\n"
        "models = [\n  'openai/a',  # Fast.\n  'openai/b',  # Dear.\n]\n\n"
        "# Never more.\n[budget]\nday = 5  # Agreed.\nPer-Minute = 3\n"
    )
    changes = {
        ("routes", "old"): None,
        ("routes", "smart", "models"): ["openai/c", "openai/a"],
        ("budget", "day"): None,
        ("budget", "per_minute"): 4,
        ("default",): "smart",
    }
    change_settings(path, changes)
    assert path.read_text() == (
        'default = "smart"\n\n# For now.\n\n'
        "# Cheap first.\n[routes.smart]\n"
        "models = [\n  \"openai/c\",\n  'openai/a',  # Fast.\n  # Dear.\n]\n\n"
        "# Never more.\n[budget]\n# Agreed.\nPer-Minute = 4\n"
    )
    assert load_settings(path).budget.per_minute == 4
