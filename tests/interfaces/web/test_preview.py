"""A site that the agent built, in real Chromium."""

import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SITE = """<h1>{title}</h1><link rel="stylesheet" href="/style.css">
<link rel="preconnect" href="{outside}"><script src="{outside}/library.js"></script>"""
TRY = """(url) => fetch(url, { credentials: "include", mode: "no-cors" })
  .then((it) => it.status, () => "blocked")"""
CALL = """async (stun) => {
  try {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: stun }] });
    peer.createDataChannel("");
    await peer.setLocalDescription();
  } catch {}
}"""


@pytest.fixture
def outside():
    """Stands for the network, and counts connections."""

    class Library(BaseHTTPRequestHandler):
        def setup(self):
            server.connections += 1
            super().setup()

        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/javascript")
            self.end_headers()
            self.wfile.write(b"document.querySelector('h1').append(' with a library')")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.2", 0), Library) as server:
        server.connections, server.url = 0, f"http://127.0.0.2:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_it_is_live_and_cut_off_until_a_host_is_allowed(byline, daemon, visit, workspace, outside):
    (site := workspace / "site").mkdir()
    (site / "index.html").write_text(SITE.format(title="Café", outside=outside.url))
    (site / "style.css").write_text("h1 { color: red }")
    for secret in (site / ".env", site / "diary.txt", workspace / "beside.txt"):
        secret.write_text("A heron")
    (site / "link").symlink_to(workspace / "beside.txt")
    byline("privacy", "mark", site / "diary.txt")
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    page = visit(f"/c/{session}/preview")
    heading = page.frame_locator("iframe").locator("h1")
    expect(heading).to_have_text("Café")
    (site / "style.css").write_text("h1 { color: blue }")
    expect(heading).to_have_css("color", "rgb(0, 0, 255)")

    inside = page.frames[1]
    with page.expect_request("**/style.css") as asked:
        assert inside.evaluate(TRY, "/style.css") == 200
    assert "cookie" not in asked.value.all_headers()
    for path in ("/.env", "/diary.txt", "/link", "/..%2fbeside.txt", "/api/sessions", "/v1/models"):
        assert inside.evaluate(TRY, path) == 404, path
    assert inside.evaluate(TRY, f"{daemon.url}/api/sessions") == "blocked"
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.2", 0))
        inside.evaluate(CALL, f"stun:127.0.0.2:{stun.getsockname()[1]}")
        assert select.select([stun], [], [], 1)[0] == []
    assert page.context.new_page().goto(inside.url).status == 404
    inside.evaluate("(url) => { location = url }", f"{outside.url}/away")
    expect(page.locator("#blocked")).to_contain_text("This machine cannot be allowed")
    assert outside.connections == 0

    page.get_by_role("button", name=f"Allow {outside.url}").click()
    page.get_by_role("dialog").get_by_role("button", name="Allow").click()
    expect(heading).to_have_text("Café with a library")
    page.get_by_role("button", name=f"Block {outside.url}").click()
    expect(heading).to_have_text("Café")

    daemon.post(f"/sessions/{session}/private")
    expect(page.get_by_text("A private conversation has no preview")).to_be_visible()
    expected = ("Content Security Policy", "404", "net::ERR_")
    page.errors[:] = [error for error in page.errors if not any(it in error for it in expected)]
