import pytest

from byline.core.config import Lane, load_settings, set_default
from byline.core.errors import UsageError
from byline.llm.routing import choose, resolve

EXAMPLE = """\
default = "best"  # mine

[lanes.work]
kind = "azure"
base_url = "https://example.openai.azure.com/openai/v1"
key_env = "WORK_KEY"

[lanes.lab]
kind = "chat"
base_url = "http://127.0.0.1:8000"

[models."work/special"]
upstream = "my-deployment"
like = "gpt-5.5"
context = 200000

[models."local/v2"]
like = "smollm2-135m-instruct"
path = "tuned/v2.gguf"

[aliases]
best = "work/special"
"""


@pytest.fixture
def load(home):
    def load(content):
        home.config.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(home.config)

    return load


@pytest.mark.parametrize(
    "variant",
    [
        EXAMPLE.encode("utf-8-sig"),
        EXAMPLE.encode("utf-16"),
        EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.replace('kind = "azure"', 'Kind = " Azure"').replace("lanes.work", "lanes.Work"),
        EXAMPLE.replace("base_url", "base-url"),
    ],
    ids=["bom", "utf-16", "crlf", "case", "spelling"],
)
def test_a_file_as_people_save_it_means_the_same(load, variant):
    assert load(variant) == load(EXAMPLE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("defualt = 'x'", "defualt is not a setting. Did you mean default?"),
        ("[limits]\ndefault = 'x'", "Move it above the first [table]."),
        ("[limits]\nsteps = '5'", "limits.steps must be a whole number, without quotes."),
        ("[limits]\ncost = nan", "limits.cost must be more than 0."),
        ("[lanes.a]\nkind = 'antropic'", "Did you mean anthropic?"),
        ("[lanes.a]\nkind = 'chat'", "lanes.a.base_url is missing"),
        ("[lanes.openai]\nbase_url = 'localhost:80'", "lanes.openai.base_url must be an address"),
        ("[lanes.openai]\nfirst_party = 'yes'", "must be true or false"),
        ("[lanes.openai]\napi_key = 'hunter2'", "byline keys set"),
        ("[lanes.openai]\nkey_env = 'sk-hunter2'", "must be the name of an environment variable"),
        ("[lanes.openai]\nbase_url = 'https://u:hunter2@example.com'", "cannot hold a password"),
        ("[lanes.local]\nkind = 'chat'", "which is the embedded model"),
        (
            "[models.'opnai/x']",
            'models."opnai/x" is on a lane that does not exist. Did you mean openai?',
        ),
        ("[models.'local/x']", "needs either path"),
        ("[models.'openai/x']\nprice = { input = 1 }", 'models."openai/x".price.output is missing'),
        ("[models.'openai/x']\nreasoning = 'lots'", "must be one of: "),
        ("[lanes.openai]\nkey_env = 'fw_SECRET12hunter2ABC'", "must be the name of an environment"),
        ("[lanes.openai]\n[lanes.openai]", "merge the two"),
        ("[lanes.openai]\nstream = False", "in lower case"),
        ("model = 'openai/x'", 'write default = "LANE/ID"'),
        ("[models.openai.x]", '[models."openai/x"]'),
        ("[limits]\nsteps = 10.0", "without a decimal point"),
        ("[routes.r]", "routes.r.models must list at least one"),
        ("[routes.r]\nmodels = [3]", "routes.r.models.1 must be some text"),
        ("[routes.r]\nmodels = ['a/b']\n[routes.r.rules]", "[[double brackets]]"),
        (
            "[routes.r]\nmodels = ['a/b']\n[[routes.r.rules]]\nmodels = ['a/b']",
            "needs one of token",
        ),
        ("aliases.r = 'a/b'\nroutes.r.models = ['a/b']", "or an alias"),
        ("lanes = 3", "lanes must be a table"),
        ("\n[models.openai/x]", "line 2"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
    ],
)
def test_a_wrong_setting_names_the_file_the_key_and_the_fix(load, home, text, expected):
    with pytest.raises(UsageError) as raised:
        load(text)
    assert str(home.config) in str(raised.value)
    assert expected in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("kind", "written", "expected"),
    [
        ("anthropic", None, "https://api.anthropic.com/v1"),
        ("chat", "http://v1:8000/", "http://v1:8000/v1"),
        ("chat", "http://host/api/paas/v4", "http://host/api/paas/v4"),
        ("chat", "https://host/v1beta/openai/", "https://host/v1beta/openai"),
        ("chat", "https://host/api/chat/completions", "https://host/api"),
        ("azure", "https://openai", "https://openai/openai/v1"),
        ("azure", "https://host", "https://host/openai/v1"),
        ("azure", "https://host/openai", "https://host/openai/v1"),
        ("azure", "https://host/open", "https://host/open/openai/v1"),
        ("fireworks", "http://host/v1", "http://host/v1"),
    ],
)
def test_the_version_segment_is_optional(kind, written, expected):
    assert Lane(kind, written).url == expected


def test_setting_the_default_keeps_comments_and_line_ends(load, home):
    load(EXAMPLE.replace("\n", "\r\n"))
    set_default(home.config, "lab/x")
    expected = EXAMPLE.replace('default = "best"', 'default = "lab/x"').replace("\n", "\r\n")
    assert home.config.read_bytes().decode() == expected


def test_a_new_default_goes_above_the_tables(load, home):
    load("[limits]\nsteps = 3\n")
    set_default(home.config, "openai/x")
    assert load_settings(home.config).default == "openai/x"


def test_a_users_model_takes_what_it_leaves_unsaid_from_the_one_it_is_like(load, home):
    settings = load(EXAMPLE)
    choice = choose(None, None, settings)
    assert (choice.name, choice.upstream, choice.requested) == (
        "work/special",
        "my-deployment",
        "best",
    )
    assert choice.reason == "it is your default, by the alias best"
    assert (choice.model.vendor, choice.model.context, choice.price().input) == (
        "openai",
        200_000,
        5,
    )
    tuned = resolve("local/v2", settings).model
    assert (tuned.weights.path, tuned.weights.repo, tuned.tools) == (
        str(home.root / "tuned/v2.gguf"),
        None,
        "schema",
    )


@pytest.mark.parametrize(
    ("typed", "name", "upstream", "vendor"),
    [
        ("Anthropic/Claude-Opus-4-8", "anthropic/claude-opus-4-8", "claude-opus-4-8", "anthropic"),
        ("anthropic/claude-haiku-4-5-20251001", None, "claude-haiku-4-5-20251001", "anthropic"),
        ("fireworks/kimi-k3", None, "accounts/fireworks/models/kimi-k3", "moonshot"),
        ("lab/kimi-k3", None, "kimi-k3", "moonshot"),
        ("lab/moonshotai/Kimi-K3", None, "moonshotai/Kimi-K3", "moonshot"),
        ("openai/gpt-99", None, "gpt-99", "openai"),
        (
            "local/HuggingFaceTB/SmolLM2-360M-Instruct",
            "local/smollm2-360m-instruct",
            "smollm2-360m-instruct",
            "huggingface",
        ),
    ],
)
def test_names(load, typed, name, upstream, vendor):
    choice = resolve(typed, load(EXAMPLE))
    assert (choice.name, choice.upstream, choice.model.vendor) == (name or typed, upstream, vendor)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("claude-haiku-4-5", "Did you mean anthropic/claude-haiku-4-5"),
        ("antropic/claude-opus-4-8", "Did you mean anthropic/claude-opus-4-8"),
        ("local/qwen3-4", "Did you mean local/qwen3-4b?"),
        ("azure/gpt-5.5", "Add [lanes.azure]"),
        ("a", "a -> b -> a"),
    ],
)
def test_an_unknown_name_gets_help(load, typed, expected):
    with pytest.raises(UsageError) as raised:
        resolve(typed, load("[aliases]\na = 'b'\nb = 'a'"))
    assert expected in str(raised.value)


def test_a_files_path_stays_off_the_receipt(load):
    choice = choose("/private/folder/m.gguf", "flag", load(""))
    assert (choice.requested, choice.name) == ("local/m.gguf", "local/m.gguf")


def test_the_embedded_servers_limits_stay_with_it(load):
    assert resolve("ollama/qwen3-4b", load("")).model.context is None


def test_a_slip_in_the_name_of_the_users_own_lane_is_recognised(load):
    with pytest.raises(UsageError, match="Did you mean lab/any"):
        resolve("lba/any", load(EXAMPLE))


def test_the_names_of_common_files_are_kept(home):
    home.config.write_text('[privacy]\npaths = ["a"]\ncommon = ["notice"]')
    assert load_settings(home.config).privacy.common == ("notice",)


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ('{ x-api-key = "sk-secret" }', "byline keys set anthropic"),
        ('{ Host = "example.com" }', "set by Byline itself"),
        ('{ "x a: sk-secret" = "b" }', "has a name with a space"),
        ('{ a = "sk-secret\\r\\nb: c" }', "one line of plain ASCII"),
        ('{ a = "1", A = "2" }', "twice"),
    ],
)
def test_a_wrong_header_is_named_but_never_quoted(load, headers, expected):
    with pytest.raises(UsageError, match=expected) as raised:
        load(f"[lanes.anthropic]\nheaders = {headers}")
    assert "sk-secret" not in str(raised.value)
