"""A real model, downloaded from the hub, converted and served by llama.cpp."""

import json
import urllib.error
import urllib.request
from contextlib import closing
from datetime import date

import aiohttp
import pytest

from byline.agent import prompt
from byline.core.catalog import LaneKind, Model
from byline.core.config import Settings
from byline.core.conversation import Message, Request, Text
from byline.core.errors import BylineError
from byline.llm.local.model_cache import folder_for, weights_of
from byline.llm.local.runtime import LocalRuntime
from byline.llm.providers import CODECS, ReplyReader, Target
from byline.llm.routing import resolve
from tests.proxy.harness import Gateway, hello
from tests.proxy.sdks import TALKS
from tests.proxy.test_workers import Pool, paused, statuses
from tests.support import SMALL_TOOLS, descendants, eventually, is_gone, on_one_core, unavailable

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("model")]

MODEL = "local/smollm2-360m-instruct"


async def ignore(_):
    pass


@pytest.fixture
async def runtime(home):
    async with aiohttp.ClientSession() as http:
        runtime = LocalRuntime(home, http)
        try:
            await runtime.obtain(resolve(MODEL, Settings()), Settings(), ignore)
        except BylineError as error:
            if "the hub answered" not in str(error) and "Connect" not in str(error):
                raise
            unavailable(str(error))
        yield runtime
        await runtime.stop()


@pytest.fixture
def one_core():
    with on_one_core():
        yield


def test_it_does_a_task_with_real_tools(byline, workspace, runtime, one_core):
    byline.begin(prompt.plain(date(2026, 1, 1)))  # The date is in the prompt, and could sway it.
    done = byline("run", "Put the word hello in greeting.txt.", "--continue", "--model", MODEL)
    assert "hello" in (workspace / "greeting.txt").read_text().lower()
    assert f"— {MODEL} · lane local · chosen because you named it with --model" in done.stdout
    assert "Reading the prompt" in done.stderr
    first, second, *_ = byline.rows("receipts")
    assert (first["cost"], first["status"]) == (0, "ok")
    assert second["usage"]["cache_read"] >= first["usage"]["input"]  # The prefix was stable.


@pytest.mark.fresh
def test_the_first_visit_can_start_it(byline, daemon, home, runtime, tmp_path):
    # The small model stands in the default's place, which would be a far larger download.
    small, default = (weights_of(resolve(it, Settings())) for it in (MODEL, "local/qwen3-4b"))
    (folder := folder_for(tmp_path / "cache", default)).parent.mkdir(parents=True)
    folder.symlink_to(folder_for(home.cache, small))
    byline.env["BYLINE_CACHE"] = str(tmp_path / "cache")
    address = f"{daemon.start().url}/welcome/local"
    daemon.http.post(address)
    eventually(lambda: "Loading local/qwen3-4b" in daemon.http.get(address).text)
    eventually(lambda: "is ready" in daemon.http.get(address).text)
    assert descendants(daemon.process.pid, "byline.llm.local.server")
    assert home.config.read_text() == 'default = "local/default"\n'


def test_its_server_needs_a_key_holds_no_other_and_dies_with_byline(byline, runtime):
    byline.env["ANTHROPIC_API_KEY"] = "sk-not-for-llama"
    run = byline.start("run", "Tell me a long story.", "--model", MODEL)
    assert any("Reading the prompt" in line for line in run.stderr)
    (server,) = descendants(run.pid, "byline.llm.local.server")
    assert "ANTHROPIC_API_KEY" not in server.environ()
    (address,) = [c.laddr for c in server.net_connections() if c.status == "LISTEN"]
    assert address.ip == "127.0.0.1"
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"http://127.0.0.1:{address.port}/v1/chat/completions", b"{}")
    run.kill()
    eventually(lambda: is_gone(server))


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
async def test_each_codec_works_against_llama_cpp(runtime, one_core, dialect):
    server = (await runtime.serve(resolve(MODEL, Settings()), Settings(), ignore)).listening
    codec = CODECS[dialect]
    turns = [("user", "Say hi."), ("assistant", "Hi."), ("user", "What is the capital of France?")]
    messages = tuple(Message(role, (Text(text),)) for role, text in turns)
    for stream in (True, False):
        request = Request(messages, "Be brief.", SMALL_TOOLS, max_output=30, stream=stream)
        target = Target("model", "issuer", LaneKind(dialect), Model())
        body = codec.encode_request(request, target) | {"temperature": 0}
        headers = {"authorization": f"Bearer {server.key}"}
        reader = ReplyReader(codec, "issuer")
        url = f"{server.url}/v1{codec.path(target, stream)}"
        with urllib.request.urlopen(
            urllib.request.Request(url, json.dumps(body).encode(), headers)
        ) as response:
            list(reader.feed(response.read()))
        reply = reader.finish()[1]
        assert "Paris" in reply.message.text
        assert reply.usage.prompt > 20


def test_a_file_that_llama_cpp_cannot_load_is_a_plain_error(byline, workspace):
    (workspace / "broken.gguf").write_bytes(b"GGUF" + bytes(100))
    assert "Cannot run " in byline.run("Go", "--model", "broken.gguf", status=1)["error"]


def test_outside_clients_of_each_dialect_can_use_it(home, runtime, one_core):
    schema = {"type": "object", "properties": {"big": {"type": "boolean"}}, "required": ["big"]}
    with closing(Gateway(home)) as gateway:
        gateway.configure(f'[models."{MODEL}"]\nmax_output = 60')
        for talk in TALKS.values():
            heard = talk(gateway, stream=True, question="Weather in Oslo?").ask(MODEL)
            assert heard.text or heard.calls
            assert heard.tokens[2] == gateway.receipt.usage.output > 0
        tools = [{"name": "judge", "input_schema": schema}]
        forced = hello("messages", MODEL, tools=tools, tool_choice={"type": "any"})
        assert "big" in gateway.send("messages", forced).json["content"][0]["input"]
        shape = {"format": {"type": "json_schema", "name": "size", "schema": schema}}
        answer = gateway.send("responses", hello("responses", MODEL, "Is Mars big?", text=shape))
        assert "big" in json.loads(answer.json["output"][0]["content"][0]["text"])


@pytest.mark.fresh
def test_workers_share_one_server_and_all_end_with_their_supervisor(byline, model, runtime):
    pool = Pool(byline)
    for worker in pool.workers:
        with paused(worker, byline.home):  # So that each answers one.
            asked = hello("messages", MODEL, max_tokens=2)
            assert pool.http.post("/v1/messages", json=asked).status_code == 200
    (server,) = descendants(pool.process.pid, "byline.llm.local.server")
    family = [server, *descendants(pool.process.pid)]
    with pool.held_call(model):
        pool.process.kill()
        eventually(lambda: all(map(is_gone, family)))
    assert statuses(byline.home) == ["ok", "ok", "interrupted"]
