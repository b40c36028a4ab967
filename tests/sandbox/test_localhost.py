"""What `fetch` means by localhost."""

import pytest
from msgspec.structs import replace

from byline.core.config.settings import NetworkSettings
from tests.sandbox.network.rig import certificate, hello, rig

__all__ = ["certificate", "rig"]


@pytest.mark.slow
@pytest.mark.bubblewrap_only
async def test_localhost_is_the_agent_s_own_server_and_not_the_host_s(tool, rig, workspace):
    port = await rig.serve(hello)
    refused = await tool("fetch", url=f"http://localhost:{port}/")
    assert refused.is_error and "Nothing listens" in refused.text
    (workspace / "page.txt").write_text("from the sandbox")
    await tool("start", command=f"python3 -m http.server -b 127.0.0.1 {port}")
    await tool.bash(f"until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.1; done")
    result = await tool("fetch", url=f"http://127.0.0.1:{port}/page.txt")
    assert "from the sandbox" in result.text
    assert str(workspace) in result.sources.reach
    failed = await tool("fetch", url=f"http://127.0.0.1:{port}/absent")
    assert failed.is_error and "status 404" in failed.text and "File not found" in failed.text
    assert str(workspace) in failed.sources.reach
    (workspace / "index.html").write_text('<title>App</title><script src="/main.js"></script>')
    empty = await tool("fetch", url=f"http://127.0.0.1:{port}/")
    assert "none was run" in empty.text and f"Script: http://127.0.0.1:{port}/main.js" in empty.text
    assert rig.requests == []
    other = await rig.serve(hello)
    tool.settings = replace(tool.settings, network=NetworkSettings(allow=(f"127.0.0.1:{other}",)))
    await tool("fetch", url=f"http://127.0.0.1:{other}/")
    assert len(rig.requests) == 1  # The user listed that one.


UNTYPED_ERROR = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(500); self.end_headers(); self.wfile.write(b"no such import")
HTTPServer(("127.0.0.1", 8123), Handler).serve_forever()
"""


@pytest.mark.slow
@pytest.mark.bubblewrap_only
async def test_an_error_page_of_no_type_is_shown(tool, workspace):
    (workspace / "serve.py").write_text(UNTYPED_ERROR)
    await tool("start", command="python3 serve.py")
    await tool.bash("until (: </dev/tcp/127.0.0.1/8123) 2>/dev/null; do sleep 0.1; done")
    failed = await tool("fetch", url="http://localhost:8123/")
    assert failed.text.endswith("status 500.\nno such import")
