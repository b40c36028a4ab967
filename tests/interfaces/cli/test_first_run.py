"""Finding a server that is already running. Every address here is a double's."""

import tomllib

import pexpect
import pytest

from byline.core.config import Home, load_settings
from byline.interfaces.cli.conversations import first_run
from byline.interfaces.cli.conversations.local_servers import (
    Addresses,
    find_servers,
    usual_addresses,
)
from tests.doubles import Turn
from tests.doubles.chat import OllamaDouble, OpenModelDouble
from tests.doubles.provider import require

CAPABILITIES = {
    "nomic-embed-text:latest": ["embedding"],
    "gemma:2b": ["completion"],
    "qwen3:8b": ["completion", "tools"],
    "gpt-oss:120b-cloud": ["completion", "tools"],
    "renamed:latest": ["completion", "tools"],
}


class Keyless:
    def key_of(self, headers):
        return self.key


class Ollama(Keyless, OllamaDouble):
    def look_up(self, path, headers, body):
        if path == "/api/tags":
            remote = {"renamed:latest": {"remote_host": "https://ollama.com:443"}}
            return {"models": [{"name": name, **remote.get(name, {})} for name in CAPABILITIES]}
        if path == "/api/show":
            require(body and body["model"] in CAPABILITIES, "model not found", 404)
            return {"capabilities": CAPABILITIES[body["model"]], "parameters": ""}
        return super().look_up(path, headers, body)


class LmStudio(Keyless, OpenModelDouble):
    def look_up(self, path, headers, body):
        require(path == "/api/v0/models", f"no route {path}", 404)
        rows = [("a", "llm", "not-loaded"), ("b", "embeddings", "loaded"), ("c/d", "vlm", "loaded")]
        return {"data": [dict(zip(("id", "type", "state"), row, strict=True)) for row in rows]}


@pytest.fixture
def servers(monkeypatch):
    ollama, studio = Ollama(), LmStudio()
    monkeypatch.setenv("OLLAMA_HOST", ollama.url)
    monkeypatch.setenv("BYLINE_LM_STUDIO_HOST", studio.url)
    yield ollama, studio
    ollama.close()
    studio.close()


@pytest.fixture
def new_home(home, tmp_path):
    return Home(home.root, tmp_path / "empty")


@pytest.mark.parametrize(
    ("setting", "address"),
    [
        ("", "127.0.0.1:11434"),
        ("0.0.0.0", "127.0.0.1:11434"),
        (":5000", "127.0.0.1:5000"),
        ("http://localhost:5000/", "127.0.0.1:5000"),
        ("[::]:5000", "[::1]:5000"),
        ("192.0.2.1:11434", None),
        ("https://ollama.example", None),
        ("localhost:port", None),
        ("off", None),
    ],
)
def test_ollama_host_is_honoured_on_loopback_only(setting, address):
    assert usual_addresses({"OLLAMA_HOST": setting}) == Addresses(address, "127.0.0.1:1234")


def test_only_models_that_run_here_and_can_work_are_found(servers):
    ollama, studio = (server.url.removeprefix("http://") for server in servers)
    assert [it.models for it in find_servers(Addresses(ollama, studio))] == [
        ["qwen3:8b"],
        ["c/d", "a"],
    ]
    assert find_servers(Addresses(studio, ollama)) == []


async def test_with_no_terminal_it_only_says_so(servers, new_home, capsys):
    await first_run.offer(new_home, load_settings(new_home.config), may_ask=False)
    said = capsys.readouterr()
    assert "Ollama is running" in said.err and "LM Studio is running" in said.err
    assert said.out == "" and not new_home.config.exists()


async def test_with_no_server_a_lane_is_suggested_before_the_download(new_home, capsys):
    await first_run.offer(new_home, load_settings(new_home.config), may_ask=True)
    assert "first_party = true" in capsys.readouterr().err and not new_home.config.exists()


@pytest.mark.parametrize(
    ("answer", "default", "added"),
    [("", "local/default", []), ("2", "mine/qwen3:8b", []), ("3", "lmstudio/c/d", ["lmstudio"])],
)
async def test_a_lane_is_written_only_if_chosen_and_the_users_own_is_kept(
    servers, new_home, monkeypatch, answer, default, added
):
    async def ask(_):
        return answer

    monkeypatch.setattr(first_run, "ask", ask)
    monkeypatch.setattr(first_run, "machine_memory_gb", lambda: 16)
    new_home.config.write_text(f'[lanes.mine]\nkind = "ollama"\nbase_url = "{servers[0].url}"\n')
    await first_run.offer(new_home, load_settings(new_home.config), may_ask=True)
    settings = load_settings(new_home.config)
    assert settings.default == default and list(settings.lanes) == ["mine", *added]
    assert [name for name, lane in settings.lanes.items() if lane.first_party] == added


@pytest.mark.slow
def test_the_chosen_server_answers_the_first_task(servers, byline, tmp_path):
    ollama, _ = servers
    ollama.script = [Turn("Hello.")]
    byline.env["BYLINE_CACHE"] = str(tmp_path / "empty")
    terminal = byline.terminal("run", "Go", "--sandbox", "none")
    terminal.expect(r"(\d)\. ollama/qwen3:8b: no download")
    number = terminal.match[1]
    terminal.expect("Number")
    terminal.send("1\n1\n")
    terminal.expect("(?s)not taken as an answer.*Number")
    assert ollama.requests == [] and not byline.home.config.exists()
    terminal.sendline(number)
    terminal.expect("(?s)Hello.*lane ollama")
    terminal.expect(pexpect.EOF)
    assert tomllib.loads(byline.home.config.read_text())["lanes"]["ollama"]["first_party"]
