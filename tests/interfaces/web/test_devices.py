import base64
import hashlib
import io
import re
import ssl
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from PIL import Image
from playwright.sync_api import expect

from benchmarks.proxy_rig import free_port
from byline.server.devices.address import public_address
from byline.server.devices.authority import Authority
from byline.server.devices.registry import DeviceRegistry
from tests.conda import fetch
from tests.doubles import Turn
from tests.support import PATIENCE, eventually

pytestmark = pytest.mark.slow

HOST = "127.0.0.2"
OPEN_SOCKET = """(session) => new Promise((opened, failed) => {
  window.socket = new WebSocket(`wss://${location.host}/api/sessions/${session}/voice`);
  Object.assign(socket, { onopen: opened, onerror: failed });
})"""
CACHED = """async () => (await (await caches.open((await caches.keys())[0])).keys())
  .map((it) => new URL(it.url).pathname)"""


@pytest.fixture
def devices(home, tmp_path):
    """Chromium trusts the key that the daemon will use, as a phone would its authority."""
    served = x509.load_pem_x509_certificate(
        Authority(home.devices, HOST).server_file().read_bytes()
    )
    key = served.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    pin = base64.b64encode(hashlib.sha256(key).digest()).decode()

    class Trusting:
        arguments = (f"--ignore-certificate-errors-spki-list={pin}",)

    return Trusting


def client_of(address, authority):
    trusting = ssl.create_default_context(cadata=authority.public_bytes)
    options = {"timeout": PATIENCE, "trust_env": False, "headers": {"origin": address}}
    return httpx2.Client(base_url=address, verify=trusting, **options)


def test_a_phone_from_pairing_to_being_revoked(byline, home, daemon, model, browser, page, look):
    model.script = [Turn("Hello, phone.")]
    desk = browser.new_page()
    desk.goto(daemon.start().sign_in)
    desk.goto(f"{daemon.url}/control/devices")
    desk.get_by_text("Port, name and certificate").click()
    for listen, words in (
        (f"http://{HOST}", "Where to listen cannot be plain HTTP"),
        (urlsplit(daemon.url).netloc, "something is listening there already"),
    ):
        desk.get_by_label("Where to listen").fill(listen)
        desk.get_by_role("button", name="Switch on").click()
        expect(desk.get_by_role("alert")).to_contain_text(words)
    assert "[devices]" not in home.config.read_text() and public_address(home) is None
    desk.get_by_label("Where to listen").fill(f"{HOST}:{free_port()}")
    desk.get_by_role("button", name="Switch on").click()
    desk.get_by_role("button", name="Pair a device").click()
    expect(desk.locator(".invitation svg")).to_be_visible()
    address = public_address(home)
    downloaded = page.request.get(f"{daemon.url}/byline-authority.crt").body()
    expect(desk.locator(".fingerprint")).to_have_text(
        hashlib.sha256(downloaded).digest().hex(" ").upper()
    )

    # By typing, as an installed app must.
    assert page.goto(address).status == 401 and "401" in page.errors.pop()
    look("pair")
    page.get_by_label("Code").fill(desk.locator(".pairing-code").inner_text().lower())
    page.get_by_label("This device's name").fill("Ada's <phone>")
    page.get_by_role("button", name="Pair").click()
    expect(desk.get_by_role("heading", name="Ada's <phone>")).to_be_visible()
    (cookie,) = page.context.cookies()
    assert (cookie["name"], cookie["secure"], cookie["httpOnly"]) == ("__Host-byline", True, True)

    # By a scanned link, which fetching does not use up.
    link = byline("devices", "pair").stdout.split()[0]
    tablet = browser.new_page()
    for _ in range(2):
        tablet.goto("about:blank")
        tablet.goto(link)
    expect(tablet.get_by_label("Code")).to_be_hidden()
    tablet.get_by_role("button", name="Pair").click()
    tablet.wait_for_url(f"{address}/")
    tablet.goto(f"{address}/control/devices")
    tablet.get_by_role("button", name="Sign out").click()
    tablet.locator("#confirm").get_by_role("button", name="Sign out").click()
    expect(tablet.get_by_role("heading", name="Pair this device")).to_be_visible()
    assert [it["name"] for it in byline.rows("devices")] == ["Ada's <phone>"]
    tablet.close()

    page.goto(f"{address}/control/devices")
    page.get_by_role("button", name="Pair a device").click()
    expect(page.locator(".invitation")).to_be_visible()
    look("devices")
    manifest = page.context.new_cdp_session(page).send("Page.getAppManifest")
    assert manifest["errors"] == [] and manifest["manifest"]["display"] == "kStandalone"
    for icon in page.request.get(f"{daemon.url}/manifest.webmanifest").json()["icons"]:
        picture = Image.open(io.BytesIO(page.request.get(daemon.url + icon["src"]).body()))
        assert "{}x{}".format(*picture.size) == icon["sizes"]

    # A link in a notification is on another site.
    session = daemon.begin("Say hello")
    page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    page.goto(f"data:text/html,<a href='{address}/c/{session}'>Open</a>")
    page.get_by_role("link").click()
    expect(page.locator(".prose")).to_have_text("Hello, phone.")
    assert {it for it in page.evaluate(CACHED) if not it.startswith("/static/")} == {"/offline"}

    desk.get_by_role("button", name="Switch off").click()
    desk.locator("#confirm").get_by_role("button", name="Switch off").click()
    expect(desk.get_by_role("button", name="Switch on")).to_be_visible()
    page.goto(f"{address}/control/devices")
    expect(page.get_by_role("heading", name="Byline cannot be reached")).to_be_visible()
    look("offline", only_picture=True)
    desk.get_by_text("Port, name and certificate").click()
    desk.get_by_label("Where to listen").fill(urlsplit(address).netloc)
    desk.get_by_role("button", name="Switch on").click()
    expect(page.get_by_text("This device", exact=True)).to_be_visible()

    page.evaluate(OPEN_SOCKET, session)
    desk.get_by_role("button", name="Revoke").click()
    desk.locator("#confirm").get_by_role("button", name="Revoke").click()
    eventually(lambda: page.evaluate("socket.readyState === WebSocket.CLOSED"))
    page.reload()
    expect(page.get_by_role("heading", name="Pair this device")).to_be_visible()
    page.errors[:] = [it for it in page.errors if not re.search("Failed to load|WebSocket", it)]


@pytest.fixture
def caddy(cache, tmp_path):
    """Starts the real one with the Caddyfile in deploy/, and a certificate that a test trusts."""
    program, started = fetch(cache / "caddy", "caddy 2.*") / "bin/caddy", []

    def start(address, port, authority):
        site = (Path(__file__).parents[3] / "deploy/Caddyfile").read_text()
        pem = authority.server_file()
        (config := tmp_path / "Caddyfile").write_text(
            f"{{\nadmin off\nauto_https off\ndefault_bind {HOST}\ndefault_sni {HOST}\n}}\n"
            + site.replace("reverse_proxy", f"tls {pem} {pem}\nreverse_proxy")
        )
        env = {"HOME": str(tmp_path), "BYLINE_DOMAIN": address, "BYLINE_PORT": str(port)}
        command = [program, "run", "--config", config]
        with (log := tmp_path / "caddy.log").open("w") as file:
            started.append(process := subprocess.Popen(command, env=env, stderr=file))
        eventually(lambda: "serving initial" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("way", ["certificate", "proxy"])
def test_what_the_public_address_serves(byline, home, daemon, model, request, tmp_path, way):
    authority, port = Authority(tmp_path, HOST), free_port()
    address = f"https://{HOST}:{port}"
    if way == "proxy":
        daemon.start(options=("--address", address))
        request.getfixturevalue("caddy")(address, urlsplit(daemon.url).port, authority)
    else:
        pem = str(authority.server_file())
        daemon.start(options=("--listen", f"{HOST}:{port}", "--certificate", pem))
    assert public_address(home) == address
    model.script = [Turn("Hello.")]
    daemon.finish(session := daemon.begin("A private title"))
    with client_of(address, authority) as phone:
        for path, status in (
            ("/", 401), ("/api/sessions", 401), ("/v1/models", 401), ("/metrics", 404),
            ("/healthz", 404), (daemon.sign_in.removeprefix(daemon.url), 401),
            ("/static%2Fbase.css", 404), ("/v1%2Fx", 404), ("/byline-authority.crt", 404),
        ):  # fmt: skip
            refused = phone.get(path)
            assert (path, refused.status_code) == (path, status)
            assert "A private title" not in refused.text
        assert phone.get("/api/sessions", headers=daemon.http.headers).is_success

        fields = {"code": DeviceRegistry(home).invite().code, "name": "Phone"}
        elsewhere = {"origin": f"https://{HOST}:1"}
        assert phone.post("/pair", data=fields, headers=elsewhere).status_code == 403
        assert phone.post("/pair", data={"code": "x" * 5000}).status_code == 413
        assert phone.post("/pair", data=fields).status_code == 303
        assert f"{address}/oauth/callback" in phone.get("/control/connectors").text
        assert phone.post("/control/devices/pair", headers=elsewhere).status_code == 403
        assert phone.post("/control/devices/access").status_code == 409
        assert "Previews open only on" in phone.get(f"/c/{session}/preview").text
        socket = f"/api/sessions/{session}/voice"
        assert "is a WebSocket" in phone.get(socket).text
        assert phone.get(socket, headers=elsewhere).status_code == 403

        forwarded = {"x-forwarded-host": f"{HOST}:{port}", "x-forwarded-proto": "https"}
        forwarded["cookie"] = "; ".join(map("=".join, phone.cookies.items()))
        assert httpx2.get(daemon.url, headers=forwarded, trust_env=False).status_code == 401

        with phone.stream("GET", f"/api/sessions/{session}/events") as events:
            byline("devices", "revoke", "Phone")
            with pytest.raises((httpx2.RemoteProtocolError, httpx2.ReadError)):
                events.read()
        assert "not paired" in phone.get("/api/sessions").text
