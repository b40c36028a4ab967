"""`byline calendars`, and where a password may go."""

import ssl

import pytest
import trustme
from httpx2 import URL

from byline.agent.calendars import connection, multistatus
from byline.core.config import load_settings
from byline.core.config.keys import key_variables
from tests.commands import command
from tests.doubles.calendar_server import PASSWORD, Relay, ics

pytestmark = pytest.mark.slow


@pytest.fixture
def check(home, owner, monkeypatch):
    def run(url, status=0):
        monkeypatch.setenv("CALENDAR_PASSWORD", PASSWORD)
        home.config.parent.mkdir(parents=True, exist_ok=True)
        home.config.write_text(
            f'[calendars.home]\nurl = "{url}"\nuser = "{owner.user}"\n'
            'password_env = "CALENDAR_PASSWORD"'
        )
        done = command(home, "calendars", "test", "home", status=status)
        return done.stdout + done.stderr

    return run


@pytest.fixture
def typed(monkeypatch):
    return lambda text: monkeypatch.setattr(
        "byline.interfaces.cli.agent.calendars.read_secret", lambda *_, **__: text
    )


def test_an_account_is_added_signed_out_and_removed(byline, home, owner, relay, typed):
    typed("wrong")
    command(home, "calendars", "add", "Home", relay.url, owner.user, status=1)
    assert command(home, "calendars", "--json").rows == []
    byline("calendars", "add", "Home", relay.url, owner.user, input=f"{PASSWORD}\n")
    assert command(home, "calendars", "--json").rows[0]["secret"] == "vault"
    assert PASSWORD not in home.config.read_text()
    assert command(home, "calendars", "sent", "home", "--json").rows[0]["action"] == "list"
    command(home, "calendars", "logout", "home")
    assert "no password" in command(home, "calendars", "test", "home", status=1).stderr
    typed(PASSWORD)
    command(home, "calendars", "add", "home")
    home.config.write_text(home.config.read_text().replace("127.0.0.1", "localhost"))
    assert command(home, "calendars", "--json").rows[0]["secret"] == "missing"
    command(home, "calendars", "remove", "home")
    assert not load_settings(home.config).calendars and not list(home.vault.rglob("*.json"))


def test_a_feeds_address_is_only_in_the_vault(home, relay, typed):
    relay.files["/feed?key=s3cret"] = ics()
    typed(f"{relay.url}/feed?key=s3cret")
    command(home, "calendars", "add", "club", "--feed")
    assert "read only" in command(home, "calendars", "test", "club").stdout
    holders = [it for it in home.root.rglob("*") if it.is_file() and b"s3cret" in it.read_bytes()]
    assert holders == [home.vault / "calendars" / "club.json"]
    relay.files["/feed?key=s3cret"] = b"<html>Sign in"
    assert "not lead to an .ics" in command(home, "calendars", "test", "club", status=1).stderr


def test_calendars_are_found_from_any_address(check, owner, relay):
    owner.make("work")
    for path in ("", f"/{owner.user}"):
        assert "home/work" in check(relay.url + path)
    assert "home/" not in check(f"{relay.url}/{owner.user}/work")
    assert "No calendar was found" in check(f"{relay.url}/{owner.user}/wrok", status=1)
    relay.faults.append(("PROPFIND", lambda _: (200, {}, b"<html>")))
    assert "home/work" in check(relay.url)
    assert "/.well-known/caldav" in [it.path for it in relay.seen]


def test_a_password_does_not_follow_a_redirect(check, relay, radicale):
    with Relay(radicale) as other:
        relay.faults.append(("PROPFIND", lambda _: (307, {"Location": other.url}, b"")))
        assert "nothing was sent there" in check(relay.url, status=1) and not other.seen


def test_digest_is_used_where_it_is_asked_for(check, relay):
    challenge = {"WWW-Authenticate": 'Digest realm="dav", nonce="n", qop="auth"'}
    relay.faults += [("PROPFIND", lambda _: (401, challenge, b""))] * 3
    assert "refused the user or password" in check(relay.url, status=1)
    assert relay.seen[-1].headers["Authorization"].startswith("Digest ")


def test_plain_http_to_a_public_address_is_refused(check, relay, monkeypatch):
    monkeypatch.setattr("ipaddress.IPv4Address.is_global", True)
    assert "unencrypted" in check(relay.url, status=1) and not relay.seen


def test_tls_needs_a_trusted_certificate(check, radicale, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Relay(radicale, context) as secure:
        assert "not trusted" in check(secure.url, status=1) and not secure.seen
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert "read and write" in check(secure.url)


def test_a_reply_is_bounded(check, relay, monkeypatch):
    monkeypatch.setattr(connection, "LARGEST_REPLY", 100)
    assert "is over" in check(relay.url, status=1)


def test_xml_has_no_entities_and_a_control_character_costs_nothing():
    body = b'<multistatus xmlns="DAV:"><response><href>%s</href></response></multistatus>'
    assert multistatus.read(body % b"a\x0b")[0].href == "a"
    assert multistatus.read(b'<!DOCTYPE m [<!ENTITY e "a">]>' + body % b"&e;") is None


@pytest.mark.parametrize(
    ("written", "url", "expected"),
    [
        ("https://caldav.icloud.com", "https://p42-caldav.icloud.com:443/1/", True),
        ("https://example.org", "https://dav.example.org", True),
        ("https://example.org", "http://example.org", False),
        ("https://example.org", "https://notexample.org", False),
        ("https://ann.host.example", "https://eve.host.example", False),
        ("https://caldav.icloud.com", "https://icloud.com.example", False),
    ],
)
def test_which_hosts_share_a_password(written, url, expected):
    assert connection.is_related(URL(written), URL(url)) is expected


def test_a_password_in_a_variable_is_withheld_like_a_key(tmp_path):
    table = '[calendars.home]\nurl = "https://dav.example/"\nuser = "a"\npassword_env = "DAV_WORD"'
    (file := tmp_path / "config.toml").write_text(table)
    assert "DAV_WORD" in key_variables(load_settings(file))
