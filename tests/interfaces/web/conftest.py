import os

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.interfaces.web import browser as programs
from tests.support import PATIENCE

QUIET = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-quic", "--no-first-run", "--no-proxy-server",
    # No name but loopback's resolves, whatever a test or a fault asks for.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE localhost, EXCLUDE 127.*",
)  # fmt: skip


@pytest.fixture
def browser(cache):
    # One for each test: Playwright keeps an event loop running, which would break async tests.
    program, needs = programs.chromium(cache)
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program, args=QUIET, env=os.environ | needs
        )
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A test takes from `errors` those that it expects. Any that remain fail it."""
    opened = browser.new_context(locale="en-GB", timezone_id="Europe/Zurich").new_page()
    opened.errors = []
    opened.on("console", lambda said: said.type == "error" and opened.errors.append(said.text))
    opened.on("pageerror", lambda error: opened.errors.append(str(error)))
    yield opened
    assert opened.errors == []


@pytest.fixture
def visit(daemon, page):
    """Starts the daemon and signs in, if need be, and opens a page."""

    def go(path="/"):
        if not daemon.http:
            daemon.start()
        if page.url == "about:blank":
            page.goto(daemon.sign_in)
        page.goto(daemon.url + path)
        return page

    return go


@pytest.fixture
def signed_in(daemon):
    """Starts the daemon, and gives an HTTP client that passes for the page's own script."""
    clients = []

    def start():
        daemon.start()
        options = {"timeout": PATIENCE, "trust_env": False, "headers": {"origin": daemon.url}}
        clients.append(client := httpx2.Client(base_url=daemon.url, **options))
        assert client.get(daemon.sign_in).status_code == 303
        return client

    yield start
    for client in clients:
        client.close()
