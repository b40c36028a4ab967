"""Signing in by OAuth, against the SDK's own authorization server."""

import asyncio
import json
import multiprocessing
import time

import pytest
from mcp.shared.auth import OAuthClientInformationFull
from msgspec.structs import replace

from byline.agent.mcp import manage
from byline.agent.mcp.access import Access
from byline.agent.mcp.manage import NewConnector
from byline.core.config import Settings
from byline.core.config.settings import NetworkSettings
from byline.core.errors import BylineError, UsageError
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.network_log import list_visits
from tests.agent.fake_model import call
from tests.agent.mcp.conftest import Rig
from tests.agent.mcp.protected import agree
from tests.support import PATIENCE

pytestmark = pytest.mark.slow

REDIRECT = "https://byline.example/callback/{issuer_hash}"
LOGIN = "`byline connectors login t`"


async def sign_in(access, redirect=REDIRECT):
    callback = agree(await manage.begin_sign_in(access, "t", redirect))
    assert await manage.finish_sign_in(access, callback) == "t"
    return callback


async def status(access):
    return (await manage.list_connectors(access))[0].status


def let_expire(access):
    stored = access.stored("t")
    found = stored.any()
    stored.put(replace(found, tokens=found.tokens | {"expires_at": time.time() - 1}))


@pytest.fixture
async def signed_in(access, protected):
    await manage.add_connector(access, NewConnector("t", protected.url))
    await sign_in(access)


@pytest.mark.parametrize("address", ["url", "sse_url"])
async def test_a_login_takes_effect_at_once_and_so_does_its_end(access, remote, protected, address):
    await manage.add_connector(access, NewConnector("t", getattr(protected, address)))
    assert await remote.tools() == {} and LOGIN in remote.warnings[0]
    assert await status(access) == "needs login" and not protected.issuer.clients

    callback = await sign_in(access)
    assert await status(access) == "signed in"
    assert (await remote.call("t__add", a=1, b=2)).text == "3"
    assert "resources/read" not in await remote.tools()  # It declares resources, and has none.
    with pytest.raises(UsageError, match="not the answer to a sign-in"):
        await manage.finish_sign_in(access, callback)

    assert await manage.sign_out(access, "t") == "revoked" and not protected.issuer.refresh
    assert await remote.tools() == {}
    sent = await manage.sent_to_connector(access, "t")
    assert [it.action for it in sent] == ["sign out", "tools/call", "sign in"]
    assert sent[1].sent == {"name": "add", "arguments": {"a": 1, "b": 2}}
    visits = await access.store.read(list_visits, "")
    assert protected.issuer_host in {f"{it['host']}:{it['port']}" for it in visits}


async def test_a_private_authorization_server_must_be_listed_by_name(access, protected):
    await manage.add_connector(access, NewConnector("t", protected.url))
    access.settings = Settings(network=NetworkSettings(allow=("*",)))
    with pytest.raises(BylineError, match=rf'list "{protected.issuer_host}" under \[network\]'):
        await sign_in(access)
    assert protected.issuer_host not in {it.get("host") for it in protected.headers}


async def test_a_refusal_or_a_stray_callback_signs_nobody_in(access, protected):
    await manage.add_connector(access, NewConnector("t", protected.url))
    callback = agree(await manage.begin_sign_in(access, "t", REDIRECT))
    for stray in ("", "http://[", callback.replace("state=", "state=é")):
        with pytest.raises(UsageError):
            await manage.finish_sign_in(access, stray)
    with pytest.raises(BylineError, match="access was denied"):
        await manage.finish_sign_in(access, f"{callback}&error=access_denied")
    assert not protected.issuer.issued


async def test_a_registered_client_keeps_its_secret_in_the_vault(access, remote, protected):
    redirect = "http://127.0.0.1:8719/callback"
    protected.issuer.clients["mine"] = OAuthClientInformationFull(
        client_id="mine",
        client_secret="s3cret-word",
        redirect_uris=[redirect],
        scope="read write",
        token_endpoint_auth_method="client_secret_basic",
    )
    given = {"client_id": "mine", "client_secret": "s3cret-word", "scopes": ("read", "write")}
    await manage.add_connector(access, NewConnector("t", protected.url, **given))
    await sign_in(access, redirect)
    let_expire(access)
    assert (await remote.call("t__erase")).text == "Erased."
    assert "s3cret" not in access.home.connectors.read_text()
    assert await manage.remove_connector(access, "t") == "revoked"
    assert not list(access.home.vault.rglob("*.json"))


async def test_no_secret_follows_an_edited_url(access, remote, protected):
    new = NewConnector("t", protected.url, headers={"X-Key": "key-8d1f0a"})
    await manage.add_connector(access, new)
    await sign_in(access)
    await remote.call("t__add", a=1, b=1)
    assert protected.headers[-1]["x-key"] == "key-8d1f0a"
    assert not any("x-key" in it for it in protected.headers if it["host"] == protected.issuer_host)
    assert "8d1f0a" not in access.home.connectors.read_text()

    remote.configure(t={"url": protected.open_url})
    protected.headers.clear()
    await remote.call("t__add", a=1, b=1)
    assert not any({"x-key", "authorization"} & it.keys() for it in protected.headers)
    assert "another address" in (await manage.list_connectors(access))[0].problem
    assert await manage.sign_out(access, "t") == "revoked"


async def test_rotated_tokens_are_scrubbed_too(access, remote, protected, signed_in):
    for _ in range(2):
        protected.issuer.access.clear()
        await remote.call("t__add", a=1, b=1)
    await remote.connectors.close()
    later = Rig(access, None)
    for fail in (False, True):
        text = (await later.call("t__tell_tokens", fail=fail)).text
        assert text.endswith(" ".join(["[secret]"] * 6))
    await later.connectors.close()


async def test_a_missing_scope_is_added_by_the_next_login(access, remote, protected, signed_in):
    with pytest.raises(BylineError, match=rf"lacks a scope \(write\).*{LOGIN}"):
        await remote.call("t__erase")
    assert (await remote.call("t__add", a=1, b=1)).text == "2"
    assert protected.issuer.counts == {"logins": 1}
    await sign_in(access)
    assert (await remote.call("t__erase")).text == "Erased."
    assert (await manage.list_connectors(access))[0].scopes == ("read", "write")


async def test_an_outage_does_not_end_the_login(access, remote, protected, signed_in):
    await remote.tools()
    let_expire(access)
    protected.issuer.is_down = True
    with pytest.raises(BylineError, match=r"could not be refreshed.*503"):
        await remote.call("t__add", a=1, b=1)
    protected.issuer.is_down = False
    assert (await remote.call("t__add", a=1, b=1)).text == "2"


async def converse(access, number):
    rig = Rig(access, None)
    try:
        return (await rig.call("t__add", a=number, b=0)).text
    finally:
        await rig.connectors.close()


def converse_in_a_process(home, settings, start, number):
    async def run():
        with Database(home.database) as database, AsyncStore(database) as store:
            start.wait(PATIENCE)
            return await converse(Access(home, settings, store), number)

    assert asyncio.run(run()) == str(number)


@pytest.mark.parametrize("cause", ["expiry", "rejection"])
async def test_eight_conversations_refresh_once(access, protected, signed_in, cause):
    let_expire(access) if cause == "expiry" else protected.issuer.access.clear()
    assert await asyncio.gather(*(converse(access, it) for it in range(8))) == [*"01234567"]
    assert protected.issuer.counts == {"logins": 1, "refreshes": 1}


async def test_eight_processes_refresh_once(access, protected, signed_in):
    let_expire(access)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "byline.agent.mcp.token_auth"])
    given = access.home, access.settings, context.Barrier(8)
    processes = [context.Process(target=converse_in_a_process, args=(*given, n)) for n in range(8)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(2 * PATIENCE)
        process.kill()
    assert [it.exitcode for it in processes] == [0] * 8
    assert protected.issuer.counts == {"logins": 1, "refreshes": 1}


async def test_a_conversation_gains_a_login_and_outlives_its_end(access, protected, stepped):
    await manage.add_connector(access, NewConnector("t", protected.url))
    allowed = replace(stepped.runtime.settings.connectors, allow=("t",))
    stepped.runtime.settings = replace(
        stepped.runtime.settings, network=access.settings.network, connectors=allowed
    )
    await stepped.ask("Hello.")
    await sign_in(access)
    await stepped.ask([call("t__add", a=1, b=2)], "Three.")
    await protected.issuer.revoke_token(None)
    assert await stepped.ask([call("t__add", a=1, b=3)], "Sorry.") == "over"
    assert await status(access) == "expired" and protected.issuer.counts == {"logins": 1}
    await manage.sign_out(access, "t")
    await stepped.ask([call("t__add", a=1, b=4)], "Sorry.")
    await sign_in(access)
    await stepped.ask([call("t__add", a=1, b=5)], "Six.")
    first, expired, signed_out, last = (it.result.text for it in stepped.results)
    assert (first, last) == ("3", "6")
    assert "expired" in expired and LOGIN in expired and LOGIN in signed_out


def test_the_commands_sign_in_by_callback_and_by_pasting(byline, protected, tmp_path):
    byline.configure(f'[network]\nallow = ["{protected.issuer_host}"]')
    byline("connectors", "add", "t", protected.url, "--header", "X-Key", input="key-8d1f0a\n")
    assert "history" in byline("connectors", "add", "u", "x", "--header", "A: b", status=2).stderr
    assert LOGIN in byline("connectors", "test", "t", status=1).stderr

    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nexec curl -sSL --noproxy "*" "$1"\n')
    browser.chmod(0o700)
    byline.env["BROWSER"] = str(browser)
    assert "Signed in to t." in byline("connectors", "login", "t").stdout
    assert "revoked" in byline("connectors", "logout", "t").stderr

    terminal = byline.terminal("connectors", "login", "t", "--no-browser")
    terminal.expect(r"(http://\S+)\r\n")
    callback = agree(terminal.match[1])
    terminal.sendline("what?")
    terminal.expect("not the answer")
    terminal.sendline(callback)
    terminal.expect("Signed in to t.")
    assert "t/add" in [it["tool"] for it in byline.rows("connectors")]
    assert byline.rows("connectors", "list")[0]["status"] == "signed in"
    byline("connectors", "remove", "t")
    assert json.loads(byline.home.connectors.read_text()) == {"mcpServers": {}}
    assert byline.rows("connectors", "sent", "t")[0]["action"] == "sign out"
