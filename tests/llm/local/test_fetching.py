"""Choosing and downloading, with the real hub client against a hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from byline.core.catalog import Weights
from byline.core.config import Settings
from byline.core.errors import BylineError
from byline.llm.local.hub import pick_files
from byline.llm.local.model_cache import default_candidates, file_on_disk, folder_for, weights_of
from byline.llm.routing import resolve
from tests.support import descendants, eventually, is_gone

CONTENT = b"not a model, " * 1_000_000
WEIGHTS = Weights(repo="owner/model")
RUN = ("run", "Go", "--model", "local/owner/model", "--sandbox", "none")


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("x-repo-commit", "a" * 40)
        self.send_header("etag", hashlib.sha256(CONTENT).hexdigest())
        self.send_header("content-length", len(CONTENT))
        self.end_headers()

    def do_GET(self):
        if "owner/model" not in self.path:
            self.send_error(403)
        elif self.path.startswith("/api/"):
            self.send_response(200)
            self.end_headers()
            info = {
                "id": "owner/model",
                "sha": "a" * 40,
                "siblings": [{"rfilename": "m-Q4_K_M.gguf"}],
            }
            self.wfile.write(json.dumps(info).encode())
        else:
            self.server.downloads += 1
            self.do_HEAD()
            self.wfile.write(self.server.content[:-9])
            self.server.may_finish.wait(120)
            self.wfile.write(self.server.content[-9:])


@pytest.fixture
def hub(byline, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.content, server.downloads, server.may_finish = CONTENT, 0, threading.Event()
    server.cache = tmp_path / "cache"
    server.handle_error = lambda *_: None  # A client that was killed.
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    byline.env |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "BYLINE_CACHE": str(server.cache),
    }
    yield server
    server.may_finish.set()
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_a_killed_download_leaves_no_model_and_the_next_run_finishes_it(byline, hub):
    byline.env["OPENAI_API_KEY"] = "sk-not-for-the-hub"
    run = byline.start(*RUN)
    eventually(lambda: hub.downloads)
    (fetcher,) = descendants(run.pid, "byline.llm.local.fetch")
    assert "OPENAI_API_KEY" not in fetcher.environ()
    run.kill()
    eventually(lambda: is_gone(fetcher))
    assert file_on_disk(hub.cache, WEIGHTS) is None

    hub.may_finish.set()
    assert "is not a GGUF file" in byline(*RUN, status=1).stderr
    assert [
        path.read_bytes() for path in hub.cache.rglob("*") if path.is_file() and path.stat().st_size
    ] == [CONTENT]


@pytest.mark.slow
def test_two_runs_download_once(byline, hub):
    first = byline.start(*RUN)
    eventually(lambda: hub.downloads)
    second = byline.start(*RUN)
    assert any("Waiting for another Byline" in line for line in second.stderr)
    hub.may_finish.set()
    assert "Downloading m-Q4_K_M.gguf 13 of 13 MB" in first.communicate()[1]
    second.wait()
    assert hub.downloads == 1


@pytest.mark.slow
def test_a_damaged_download_is_not_kept(byline, hub):
    hub.content = CONTENT.upper()
    hub.may_finish.set()
    assert "arrived damaged" in byline(*RUN, status=1).stderr
    assert file_on_disk(hub.cache, WEIGHTS) is None


@pytest.mark.slow
def test_with_no_model_to_be_had_a_key_does_not_become_the_default(byline, hub, lane):
    double = lane()
    report = byline.run("Go", "--sandbox", "none", status=1)
    assert "smollm2-1.7b-instruct: the hub answered 403" in report["error"]
    assert [receipt["status"] for receipt in report["bylines"]] == ["refused"]
    assert double.requests == []


def test_the_default_is_the_first_that_fits_unless_one_is_on_disk(tmp_path):
    def order(memory_gb):
        return [choice.id for choice in default_candidates(Settings(), tmp_path, memory_gb).choices]

    big, small = "qwen3-4b", "smollm2-1.7b-instruct"
    assert [order(16), order(4), order(1)] == [[big, "smollm3-3b", small], [small], []]
    folder = folder_for(tmp_path, weights_of(resolve(f"local/{small}", Settings())))
    folder.mkdir(parents=True)
    (folder / "model.gguf").touch()
    assert order(16) == [small]


def test_which_files_of_a_repository_are_taken():
    shards = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
    names = ["README.md", "mmproj-Q4_K_M.gguf", "m-F16.gguf", "m-Q4_K_M.gguf", *shards]
    assert pick_files(names, None) == ["m-Q4_K_M.gguf"]
    assert pick_files(names, "q8_0") == pick_files(names, shards[0]) == shards
    with pytest.raises(BylineError, match=r"it has .*m-F16\.gguf"):
        pick_files(names, "Q2_K")
    with pytest.raises(BylineError, match="neither"):
        pick_files(["config.json", "pytorch_model.bin"], None)
