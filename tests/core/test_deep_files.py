"""A file that nests without end gives a message, and no traceback."""

import pytest

from byline.agent.context import front_matter
from byline.core.config import load_settings
from byline.core.config.store import server_in
from byline.core.errors import UsageError
from byline.llm.fingerprints.loading import load_rules

DEEP = 3000
LISTS = "[" * DEEP + "]" * DEEP
TOML = {
    "lists": (f"default = {LISTS}", "nested more than 50 deep"),
    "tables": ("default = " + "{a=" * DEEP + "1" + "}" * DEEP, "nested more than 50 deep"),
    "names": ("[lanes.a]\nkind = 'chat'\n[sandbox" + ".a" * DEEP + "]", "nested more than 50 deep"),
    "digits": ("[limits]\nsteps = " + "9" * 5000, "thousands of digits"),
}


@pytest.mark.parametrize(("text", "expected"), TOML.values(), ids=TOML)
def test_config_and_fingerprints(home, text, expected):
    home.config.write_text(text)
    with pytest.raises(UsageError, match=rf"config\.toml: .*{expected}"):
        load_settings(home.config)
    home.fingerprints.write_text(text)
    with pytest.raises(UsageError, match=rf"fingerprints\.toml: .*{expected}"):
        load_rules(home)


@pytest.mark.parametrize("value", [LISTS, "9" * 5000], ids=["lists", "digits"])
def test_the_line_that_names_the_database(home, value):
    home.config.write_text(f"database = {value}")
    with pytest.raises(UsageError, match="database must be an address"):
        server_in(home.config)


@pytest.mark.parametrize("pattern", ["(" * DEEP + ")" * DEEP, "a{" + "9" * 30 + "}"], ids=len)
def test_a_fingerprints_pattern(home, pattern):
    home.fingerprints.write_text(f"[endpoints]\nmine = '{pattern}'")
    with pytest.raises(UsageError, match=r"endpoints\.mine nests too deeply or repeats"):
        load_rules(home)


@pytest.mark.parametrize("value", [LISTS, "{a: " * DEEP, "\n" + "- " * DEEP], ids=len)
def test_a_skills_front_matter(value):
    front = f"description: Bakes bread\nmetadata: {value}\n"
    assert front_matter.fields(front, "description") == ["Bakes bread"]
