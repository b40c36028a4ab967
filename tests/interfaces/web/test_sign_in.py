import hmac
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

# Chromium also gives a frame `location.ancestorOrigins`, which nothing hides. See docs/web.md.
WHAT_IT_IS_TOLD = 'async () => String([document.referrer, ...(await fetch("/")).headers])'


@pytest.fixture
def other_server():
    """Another program on 127.0.0.1, which keeps the headers that it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.headers)
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(server.page.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.page = [], ""
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_another_port_gets_nothing_that_opens_byline(
    byline, daemon, model, browser, page, other_server, workspace
):
    page.goto(daemon.start().sign_in)
    name, port = urlsplit(page.url).hostname, urlsplit(daemon.url).port
    secret = name.removesuffix(".byline.localhost")
    assert len(secret) == 24
    page.goto(f"{daemon.url}/control/connectors?x=1")
    assert page.url == f"http://{name}:{port}/control/connectors?x=1"
    assert secret not in page.content()  # It names the callback that a provider is told.

    other_server.page = f'<a href="{daemon.url}/ledger">Ledger</a>'
    for host in ("localhost", "other.byline.localhost", "127.0.0.1"):
        page.goto(f"{daemon.url}/control")
        with page.expect_navigation():
            page.evaluate("to => location.assign(to)", f"http://{host}:{other_server.server_port}/")
        assert page.evaluate("[document.cookie, document.referrer, localStorage.length]") == [
            "", "", 0,
        ]  # fmt: skip
    assert not any(secret in str(headers) for headers in other_server.heard)
    taken = {it["cookie"] for it in other_server.heard if it["cookie"]}
    token = byline.home.api_token.read_text().strip()
    retired = f"byline-{port}={hmac.new(token.encode(), b'cookie', 'sha256').hexdigest()}"
    with httpx2.Client(base_url=daemon.url, trust_env=False) as other:
        assert taken
        for cookie in (*taken, retired):
            for host in ("127.0.0.1", name):
                headers = {"cookie": cookie, "host": f"{host}:{port}"}
                assert other.get("/api/sessions", headers=headers).status_code == 401
            as_browser = other.get(
                "/", headers={"cookie": cookie, "upgrade-insecure-requests": "1"}
            )
            assert secret not in as_browser.text + str(as_browser.headers)

    page.get_by_role("link", name="Ledger").click()
    page.get_by_role("link", name="Open Byline").click()
    expect(page.get_by_role("heading", name="Ledger", exact=True)).to_be_visible()

    (workspace / "index.html").write_text("<h1>Site</h1>")
    session = daemon.post("/sessions", workspace=str(workspace))["id"]
    page.goto(f"{daemon.url}/c/{session}/preview")
    told = page.frame_locator("iframe").get_by_text("Site").evaluate(WHAT_IT_IS_TOLD)
    assert "frame-ancestors" in told and secret not in told

    # A browser that leaves `*.localhost` to a system that cannot resolve it.
    safari = browser.new_page()
    safari.add_init_script("Object.defineProperty(navigator, 'vendor', {value: 'Apple Computer'})")
    safari.route(f"http://{name}:{port}/**", lambda it: it.abort("namenotresolved"))
    safari.goto(daemon.sign_in)
    safari.get_by_role("link", name="Sign in here anyway").click()
    safari.wait_for_url(f"{daemon.url}/")
    safari.unroute_all()
    safari.goto(daemon.sign_in)
    safari.wait_for_url(f"http://{name}:{port}/")
    assert {f"{it['name']}={it['value']}" for it in safari.context.cookies(daemon.url)} == taken
