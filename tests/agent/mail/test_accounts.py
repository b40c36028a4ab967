"""Settings, logins and servers that fail."""

import asyncio
import json
import socket
import urllib.request

import pytest

from byline.agent.mail import accounts
from byline.core.config import load_settings
from byline.core.config.mail import Server, server_at
from byline.core.errors import BylineError, UsageError
from tests.mail_servers import PASSWORD

slow = pytest.mark.slow


def loaded(home, lines):
    home.config.write_text(f"[mail.Work]\n{lines}")
    return load_settings(home.config).mail["work"]


async def problems(mail, name="home"):
    return [it.problem for it in await accounts.test(mail.home, mail.stepped.runtime.store, name)]


def test_an_address_is_enough_at_a_large_provider(home):
    gmail = loaded(home, 'address = "ann@GMail.com"')
    assert server_at(gmail.imap, "imap") == Server("imap.gmail.com", 993, True) and gmail.files_sent
    own = loaded(home, 'address = "ann@example.com"\nprovider = "microsoft365"\nclient_id = "c"')
    assert server_at(own.smtp, "smtp") == Server("smtp.office365.com", 587, False)
    assert server_at("mail.example.com:143", "imap") == Server("mail.example.com", 143, False)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('address = "ann"', "address must be like"),
        ('address = "ann@example.com"', "imap is missing"),
        ('address = "a@gmail.com"\nimap = "https://x"', "imaps://HOST"),
        ('address = "a@gmail.com"\npassword_env = "abcd efgh"', "must name a variable"),
        ('address = "a@gmail.com"\nclient_id = "c"\ntoken_url = "http://x.org"', "https address"),
    ],
)
def test_a_wrong_setting_is_named(home, lines, words):
    with pytest.raises(UsageError, match=words):
        loaded(home, lines)


@slow
async def test_a_wrong_password_or_certificate_is_explained(unset, servers, monkeypatch):
    await unset.add(password="wrong-one")
    assert "refused the login of home. Run `byline mail login home`" in await unset.do("search")
    assert all("refused the login" in it for it in await problems(unset))
    await accounts.set_password(unset.home, "home", PASSWORD)
    assert "No message" in await unset.do("search")
    await unset.add("untrusted", ca_file=None)
    await unset.add("misnamed", imap=f"imap://localhost:{servers.imap.starttls_port}", smtp=None)
    found = await problems(unset, "untrusted") + await problems(unset, "misnamed")
    assert ["certificate that cannot be trusted" in it for it in found] == [True] * 3
    await unset.add("env", "", password_env="MAIL_PASSWORD")
    assert "Set MAIL_PASSWORD" in (await problems(unset, "env"))[0]
    monkeypatch.setenv("MAIL_PASSWORD", PASSWORD)
    assert await problems(unset, "env") == [None, None]


@slow
async def test_a_server_that_hangs_costs_one_step(unset):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        where = f"127.0.0.1:{silent.getsockname()[1]}"
        await unset.add(imap=f"imaps://{where}", smtp=f"smtp://{where}", timeout=0.1)
        assert "did not answer" in await unset.do("folders")
        await unset.ask("send", to="a@b.org")
        assert "did not answer in 1 s. Nothing was sent" in await unset.answer("once")


@slow
async def test_a_distant_server_without_tls_gets_no_password(unset, monkeypatch):
    heard = []

    async def serve(reader, writer):
        writer.write(b"* OK Ready\r\n")
        while line := await reader.readline():
            heard.append(line.split()[1])
            writer.write(b"* CAPABILITY IMAP4rev1\r\n%s OK Done\r\n" % line.split()[0])
        writer.close()

    monkeypatch.setattr("byline.agent.mail.connection.is_loopback", lambda host: False)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        await unset.add(imap=f"imap://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert "offers no encryption" in await unset.do("folders")
    assert set(heard) == {b"CAPABILITY"}


def oauth_settings(servers):
    url = servers.oauth.url
    return {"client_id": "mine", "authorize_url": f"{url}/auth", "token_url": f"{url}/token"}


@slow
async def test_oauth_refreshes_once_for_all_and_says_when_it_has_expired(unset, servers):
    await unset.add(password="", **oauth_settings(servers))
    provider, where = servers.oauth, (unset.home, unset.stepped.runtime.store, "home")
    assert "is signed out" in await unset.do("folders")
    pending, other = [await accounts.begin_sign_in(*where, "http://127.0.0.1:1/") for _ in "ab"]
    with pytest.raises(BylineError, match="not from this sign-in"):
        await accounts.finish_sign_in(*where, pending, provider.consent(other.url))
    await accounts.finish_sign_in(*where, pending, provider.consent(pending.url))
    assert await problems(unset) == [None, None]
    provider.access.clear()
    before = provider.refreshes
    assert await asyncio.gather(*(problems(unset) for _ in range(4))) == [[None, None]] * 4
    assert provider.refreshes == before + 1
    log = repr(await unset.log())
    assert not any(it in log for it in (*provider.access, *provider.refresh))
    provider.access.clear(), provider.refresh.clear()
    assert "has expired" in await unset.do("search")


@slow
def test_the_commands_add_list_sign_out_and_remove(byline, servers, home):
    settings = servers.settings()
    options = [f"--{it.replace('_', '-')}={settings[it]}" for it in ("imap", "smtp", "ca_file")]
    added = byline("mail", "add", "Work", settings["address"], *options, input=f"{PASSWORD}\n")
    assert added.stdout.count("works") == 2 and PASSWORD not in home.config.read_text()
    assert byline("mail", "sent", "work").stdout.count("test") == 2
    byline("mail", "logout", "work")
    assert json.loads(byline("mail", "--json").stdout)["signed_in"] is False
    byline("mail", "remove", "work")
    assert not load_settings(home.config).mail and not list(home.vault.rglob("*.json"))


@slow
@pytest.mark.parametrize("is_pasted", [False, True])
def test_login_takes_a_browser_or_a_pasted_address(byline, servers, home, is_pasted):
    settings = servers.settings(**oauth_settings(servers))
    loaded(home, "\n".join(f'{name} = "{value}"' for name, value in settings.items()))
    terminal = byline.terminal("mail", "login", "work")
    terminal.expect(r"(http://\S+)\s")
    callback = servers.oauth.consent(terminal.match[1])
    if is_pasted:
        terminal.sendline(callback)
    else:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(callback).close()
    assert terminal.read().count("works") == 2 and terminal.wait() == 0
