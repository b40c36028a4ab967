"""A site that the agent built, in real Chromium."""

import os
import re
import select
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.doubles import Turn, call
from tests.proxy import real_clients
from tests.support import eventually

pytestmark = pytest.mark.slow

SITE = """<h1>{title}</h1><link rel="stylesheet" href="/style.css">
<link rel="preconnect" href="{outside}"><script src="{outside}/library.js"></script>"""
MENU = """<!doctype html><h1>Loaves</h1>
<button onclick="alert(1); document.querySelector('h1').innerText = confirm() + ' ' + prompt()">
Order</button> <a href="prices.csv" download>Prices</a>
<button onclick="window.open(window.URL.createObjectURL(new Blob(['Rye,4'])))">Made here</button>
<a href="https://maps.test/?q=bakery" target="_blank">Map</a> <a href="{own}/control">Byline</a>
<div style="height: 3000px"></div>"""
# Links that are in no document, and so are never seen by the preview's own script.
CARRY_OUT = """(href) => [{ target: "_blank" }, { download: "a" }]
  .forEach((how) => Object.assign(document.createElement("a"), { href, ...how }).click())"""
SERVER = """from http.server import BaseHTTPRequestHandler, HTTPServer
class Site(BaseHTTPRequestHandler):
    def do_GET(self, body=b"<!doctype html><p>Hello"):
        to = {"/in": "http://localhost:8123//a?b", "/out": "https://maps.test/"}.get(self.path)
        self.send_response(302 if to else 200)
        self.send_header("location" if to else "x-host", to or self.headers["host"])
        self.send_header("content-type", "text/html")
        for name in ("content-security-policy", "content-security-policy-report-only", "nel"):
            self.send_header(name, "default-src *")
        self.end_headers()
        self.wfile.write(body)
    def do_POST(self):
        self.do_GET(self.rfile.read(int(self.headers["content-length"])))
HTTPServer(("127.0.0.1", 8123), Site).serve_forever()
"""
TRY = """(url) => fetch(url, { credentials: "include", mode: "no-cors" })
  .then((it) => it.status, () => "blocked")"""
CALL = """async (stun) => {
  try {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: stun }] });
    peer.createDataChannel("");
    await peer.setLocalDescription();
  } catch {}
}"""


def lend(source, target, *left_out):
    def link(old, new):
        try:
            os.link(old, new)
        except OSError:
            shutil.copy2(old, new)

    shutil.copytree(source, target, True, shutil.ignore_patterns(*left_out), link)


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


def test_dialogs_links_and_downloads_work_and_an_edit_keeps_the_place(
    daemon, page, workspace, outside, look
):
    (workspace / "index.html").write_text('<a href="menu.html" target="_blank">Menu</a>')
    (workspace / "menu.html").write_text(menu := MENU.format(own=daemon.start().url))
    (workspace / "prices.csv").write_text("Rye,4")
    session = daemon.post("/sessions", workspace=str(workspace))["id"]
    page.goto(daemon.sign_in)
    secret_host = urlsplit(page.url).netloc
    page.goto(f"http://{secret_host}/c/{session}/preview")
    site = page.frame_locator("iframe")
    site.get_by_text("Menu").click()
    expect(page.locator("#address")).to_have_text("/menu.html")
    assert page.frames[1].evaluate("document.compatMode") == "CSS1Compat"
    page.on("dialog", lambda it: it.accept("Ada"))
    site.get_by_text("Order").click()
    expect(site.locator("h1")).to_have_text("true Ada")
    for words in ("Prices", "Made here"):
        with page.expect_download() as download:
            site.get_by_text(words).click()
        assert download.value.path().read_text() == "Rye,4"
    assert "403" in page.frames[1].evaluate(
        "navigator.serviceWorker.register('/a.js').catch(String)"
    )

    site.get_by_text("Byline").click()
    expect(page.locator("#leaving")).to_contain_text("on your own machine")
    expect(page.locator("#leave")).to_be_hidden()
    site.get_by_text("Map").click()
    expect(page.locator("#leaving code")).to_have_text("https://maps.test/?q=bakery")
    look("preview-leaving")
    assert len(page.context.pages) == 1
    page.context.route("https://maps.test/**", lambda it: it.fulfill(body="A map"))
    page.get_by_role("button", name="Open in a new tab").click()
    with page.context.expect_page() as opened:
        page.get_by_role("dialog").get_by_role("button", name="Open").click()
    assert opened.value.evaluate("[opener, document.referrer]") == [None, ""]
    opened.value.close()

    page.frames[1].evaluate("scrollTo(0, 900)")
    page.wait_for_function("() => Object.values(sessionStorage).some((it) => it.includes(':900'))")
    (workspace / "menu.html").write_text(menu.replace("Loaves", "Cakes"))
    expect(site.locator("h1")).to_have_text("Cakes")
    page.frames[1].wait_for_function("() => scrollY === 900")

    page.frames[1].evaluate(CARRY_OUT, outside.url)
    expect(page.locator("#leaving code")).to_contain_text(outside.url)
    assert outside.connections == 0
    expected = ("Content Security Policy", "403", "net::ERR_", "allow-popups")
    page.errors[:] = [error for error in page.errors if not any(it in error for it in expected)]


def test_a_vite_site_is_shown_by_its_own_server(
    byline, daemon, model, visit, workspace, cache, look
):
    programs, node = real_clients.install(cache, Path(__file__).with_name("npm"), "vite")
    # The cache is hidden from commands.
    lend(programs.parent, workspace / "node_modules")
    lend(node.parent, workspace / "node_modules" / ".node", "include", "share", "node_modules")
    (workspace / "package.json").write_text('{"devDependencies": {"vite": "^7"}}')
    (workspace / "index.html").write_text('<h1>Rye</h1><script type="module" src="/a.ts"></script>')
    (workspace / "a.ts").write_text('import "./a.css"; const loaves: number = 1;')
    (workspace / "a.css").write_text("h1 { color: red }")
    serve = call("start", command="node_modules/.node/bin/node node_modules/.bin/vite")  # No port.
    model.script = [Turn(calls=[serve]), Turn("It is running.")]
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    page = visit(f"/c/{session}/preview")
    expect(page.get_by_text("It is made with Vite")).to_be_visible()
    look("preview-not-running", only_picture=True)
    page.get_by_role("button", name="Ask the agent to start it").click()
    page.wait_for_url(f"**/c/{session}")
    with page.expect_console_message(lambda it: "[vite] connected" in it.text):
        visit(f"/c/{session}/preview")
    heading = page.frame_locator("iframe").locator("h1")
    expect(heading).to_have_css("color", "rgb(255, 0, 0)")
    look("preview-server", only_picture=True)
    inside = page.frames[1]
    inside.evaluate("window.isTheSamePage = true")
    (workspace / "a.css").write_text("h1 { color: blue }")
    expect(heading).to_have_css("color", "rgb(0, 0, 255)")
    assert inside.evaluate("window.isTheSamePage")
    assert inside.evaluate(TRY, f"{daemon.url}/api/sessions") == "blocked"
    assert page.context.new_page().goto(inside.url).status == 404

    byline("sessions", "cancel", session)
    expect(page.get_by_text("This site's server is not running")).to_be_visible()
    expected = ("Content Security Policy", "502", "net::ERR_", "WebSocket")
    page.errors[:] = [error for error in page.errors if not any(it in error for it in expected)]


def test_a_server_cannot_loosen_the_policy_nor_be_blamed_for_an_upload(
    byline, daemon, model, signed_in, workspace
):
    write = call("write", path="server.py", content=SERVER)
    model.script = [Turn(calls=[write, call("start", command="python3 server.py")]), Turn("Up.")]
    client = signed_in()
    daemon.finish(session := daemon.begin("Serve"))
    eventually(lambda: client.get(f"/c/{session}/preview/servers").json() == [8123])
    host = re.search(r'data-origin="http://([^"]+)', client.get(f"/c/{session}/preview").text)[1]
    framed = {"host": host, "sec-fetch-dest": "iframe"}
    home = client.get("/", headers=framed)
    assert home.text == '<!doctype html><script src="/.byline/frame.js"></script><p>Hello'
    assert home.headers["x-host"] == "localhost:8123"
    assert "default-src *" not in " ".join(home.headers.values())
    assert "sandbox allow-scripts" in home.headers["content-security-policy"]
    assert client.post("/", headers={"host": host}, content=b"A form").text == "A form"
    assert client.get("/in", headers=framed).headers["location"] == "/a?b"
    leaving = client.get("/out", headers=framed)
    assert "location" not in leaving.headers and "https://maps.test/" in leaving.text

    state = f"/previews/{host.partition('.')[0]}"
    assert client.get(state).json()["version"] == [0]
    os.utime(workspace / "server.py")  # It has no WebSocket by which to reload its pages.
    assert client.get(state).json()["version"] == [1]

    assert client.put(f"/c/{session}/upload?name=mine.txt", content=b"Mine").status_code == 201
    byline("sessions", "cancel", session)
    byline("undo", "--force")
    assert os.listdir(workspace) == ["mine.txt"]
