import os

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.interfaces.web import browser as programs
from tests.interfaces.web.calling import FakeDevices
from tests.support import NO_AUTHORITIES, PATIENCE

QUIET = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-quic", "--no-first-run", "--no-proxy-server",
    # No name but loopback's resolves, whatever a test or a fault asks for.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE localhost, EXCLUDE 127.*",
)  # fmt: skip
SIZES = {"desktop": {"width": 1280, "height": 860}, "phone": {"width": 375, "height": 740}}
AUDIT = """async () => {
  const { violations } = await axe.run({ iframes: false, resultTypes: ["violations"] });
  const grave = violations.filter((it) => ["serious", "critical"].includes(it.impact));
  return grave.flatMap((it) => it.nodes.slice(0, 2).map((node) => `${it.id}: ${node.html}`));
}"""
OVERFLOWS = """() => [document.documentElement, document.getElementById("scroller")]
  .some((it) => it && it.scrollWidth > it.clientWidth)"""


@pytest.fixture
def devices(tmp_path_factory):
    return FakeDevices(tmp_path_factory.mktemp("devices"))


@pytest.fixture
def browser(cache, devices):
    # One for each test: Playwright keeps an event loop running, which would break async tests.
    program, needs = programs.chromium(cache)
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program, args=[*QUIET, *devices.arguments], env=os.environ | needs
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
            # As a script does, so that `page.url` and `page.request` stay at `daemon.url`. A test
            # that first opens `daemon.sign_in` itself is at the browser's secret host name.
            page.request.get(daemon.sign_in, max_redirects=0)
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
        clients.append(
            client := httpx2.Client(base_url=daemon.url, verify=NO_AUTHORITIES, **options)
        )
        assert client.get(daemon.sign_in).status_code == 303
        return client

    yield start
    for client in clients:
        client.close()


@pytest.fixture
def look(page, cache):
    """Audits the page as it is, at two widths and in both themes. See test_looks.py."""
    source, faults = programs.axe(cache), []

    def at(name, only_picture=False):
        if only_picture and not os.environ.get("BYLINE_TEST_SCREENSHOTS"):
            return
        page.evaluate(source)
        for size, viewport in SIZES.items():
            for theme in ("light", "dark"):
                page.set_viewport_size(viewport)
                page.emulate_media(color_scheme=theme)
                if folder := os.environ.get("BYLINE_TEST_SCREENSHOTS"):
                    path = f"{folder}/{name}-{size}-{theme}.png"
                    page.screenshot(path=path, caret="initial", full_page=True)
                if (size == "phone") == (theme == "dark"):  # Each once is enough for the audit.
                    faults.extend(f"{name}, {size}: {fault}" for fault in page.evaluate(AUDIT))
                    faults.extend([f"{name}, {size}: too wide"] * page.evaluate(OVERFLOWS))
        page.set_viewport_size(SIZES["desktop"])

    yield at
    assert faults == []
