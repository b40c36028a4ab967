import asyncio
import gzip
import json
import ssl

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer

from byline.agent.shopping.ucp.client import connect
from byline.agent.shopping.ucp.errors import NotSent, NoUcp, Rejected, ReplyLost
from byline.agent.shopping.ucp.model import Instrument, Item, Store
from byline.agent.shopping.ucp.profile import check_profiles, profile_address, write_profiles
from byline.agent.shopping.ucp.signing import SigningKey, signing_key

APRIL = "2026-04-08"
WELL_KNOWN = "/.well-known/ucp"
CARD = Instrument(handler_id="pay", token="tok_9d02c1aa")


def profile(endpoint, version=APRIL, transport="rest", **members):
    service = {"version": version, "transport": transport, "endpoint": endpoint}
    names = ("checkout", "catalog.search")
    capabilities = {f"dev.ucp.shopping.{it}": [{"version": version}] for it in names}
    ucp = {
        "version": version,
        "services": {"dev.ucp.shopping": [service]},
        "capabilities": capabilities,
    }
    return {"ucp": ucp | members}


class Site:
    """Serves JSON, or a response's arguments, by path."""

    def __init__(self):
        self.pages, self.requests = {}, []

    async def start(self, stack, **options):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._answer)
        server = TestServer(app)
        await server.start_server(**options)
        stack.push_async_callback(server.close)
        self.url = str(server.make_url(""))
        return self

    async def _answer(self, request):
        self.requests.append(request)
        page = self.pages.get(request.path, {"status": 404, "text": "<html>Not found</html>"})
        return web.Response(**page) if page.keys() & {"status", "body"} else web.json_response(page)


@pytest.fixture
async def site(stack):
    return await Site().start(stack)


@pytest.fixture
def enter(home, link, stack):
    def enter(url, token=None):
        opening = connect(Store(url, token), link, home, "https://agent.example/ucp")
        return stack.enter_async_context(opening)

    return enter


@pytest.fixture
async def secure_site(stack, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return await Site().start(stack, ssl=context)


async def test_the_newest_shared_version_is_chosen_and_must_be_what_it_claims(site, enter):
    older = {it: f"{site.url}/{it}" for it in ("2026-01-23", APRIL, "2026-05-01")}
    site.pages[WELL_KNOWN] = {"status": 301, "headers": {"Location": "/moved"}}
    site.pages["/moved"] = profile(f"{site.url}/new", "2027-02-01", supported_versions=older)
    site.pages[f"/{APRIL}"] = profile(f"{site.url}/old")
    merchant = (await enter(f"{site.url}/flowers", "key_5521ab90")).merchant
    assert (merchant.version, merchant.origin, merchant.endpoint) == (
        APRIL,
        site.url,
        f"{site.url}/old",
    )
    assert not any("Authorization" in it.headers for it in site.requests)
    site.pages[f"/{APRIL}"] = profile(site.url, "2026-01-23")
    with pytest.raises(NoUcp, match="another version"):
        await enter(site.url)


async def test_capabilities_need_the_same_version_and_their_parent(site, enter):
    listed = {
        "checkout": {"version": "2026-01-23"},
        "cart": {"version": APRIL},
        "fulfillment": {"version": APRIL, "extends": "dev.ucp.shopping.checkout"},
        "discount": {
            "version": APRIL,
            "extends": ["dev.ucp.shopping.checkout", "dev.ucp.shopping.cart"],
        },
        "ap2_mandate": {"version": APRIL},
    }
    capabilities = {f"dev.ucp.shopping.{name}": [it] for name, it in listed.items()}
    site.pages[WELL_KNOWN] = profile(site.url, capabilities=capabilities)
    assert (await enter(site.url)).merchant.capabilities == {"cart", "discount"}


async def test_a_store_that_cannot_be_used_says_why(site, enter):
    bomb = {"body": gzip.compress(b" " * 9_000_000, 1), "headers": {"Content-Encoding": "gzip"}}
    for page, kind, reason in [
        ({"status": 404}, NoUcp, "has no UCP.*404"),
        ({"body": b"<!doctype html>"}, NoUcp, "has no UCP"),
        ({"body": b"[" * 100_000}, NoUcp, "has no UCP"),
        ({"status": 302, "headers": {"Location": WELL_KNOWN}}, NoUcp, "keeps redirecting"),
        ({"status": 302, "headers": {"Location": "ftp://[x"}}, NotSent, None),
        ({"status": 503}, NotSent, "not available"),
        (bomb, NotSent, "larger than 8 MB"),
        (profile(site.url, "2026-02-02"), NoUcp, "speaks UCP 2026-02-02"),
        (profile(site.url, transport="a2a"), NoUcp, "no shopping over REST or MCP"),
        (profile("http://shop.example/ucp"), NotSent, "does not use HTTPS"),
        (profile("https://me:secret@shop.example"), NotSent, "user name or password"),
    ]:
        site.pages[WELL_KNOWN] = page
        with pytest.raises(kind, match=reason):
            await enter(site.url)


async def test_a_store_cannot_send_requests_to_another_local_server(site, secure_site, enter):
    site.pages[WELL_KNOWN] = profile(secure_site.url)
    with pytest.raises(NotSent, match="not a public address"):
        await (await enter(site.url)).search("roses")
    assert not secure_site.requests


async def test_an_untrusted_certificate_is_sent_nothing(secure_site, enter, monkeypatch):
    secure_site.pages[WELL_KNOWN] = profile(secure_site.url)
    assert (
        await enter(secure_site.url.removeprefix("https://"))
    ).merchant.origin == secure_site.url
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(NotSent, match="certificate"):
        await enter(secure_site.url)


async def test_an_odd_answer_to_a_payment_is_not_taken_for_a_refusal(site, enter):
    site.pages[WELL_KNOWN] = profile(site.url)
    client = await enter(site.url)
    other = {
        "id": "chk_2",
        "status": "completed",
        "currency": "USD",
        "line_items": [],
        "totals": [],
    }
    for page in [
        {"status": 307, "headers": {"Location": "/elsewhere"}},
        {"status": 408},
        {"body": b"<html>Thank you</html>"},
        {"body": json.dumps(other).encode()},
        {"id": "chk_1"},
    ]:
        site.pages["/checkout-sessions/chk_1/complete"] = page
        with pytest.raises(ReplyLost):
            await client.complete_checkout("chk_1", CARD, "key-1")
    assert "/elsewhere" not in [it.path for it in site.requests]
    for name, sent in [("..", "%2E%2E"), ("gid://shop/1?key=a", "gid%3A%2F%2Fshop%2F1%3Fkey%3Da")]:
        with pytest.raises(Rejected, match="404"):
            await client.get_checkout(name)
        assert site.requests[-1].raw_path == f"/checkout-sessions/{sent}"


async def test_an_mcp_failure_is_a_refusal_only_if_nothing_ran(site, enter):
    site.pages[WELL_KNOWN] = profile(f"{site.url}/mcp", transport="mcp")
    client = await enter(site.url)
    for answer, kind in [
        ({"error": {"code": -32602, "message": "Bad arguments"}}, Rejected),
        ({"error": {"code": -32603, "message": "Internal error"}}, ReplyLost),
        (
            {"result": {"isError": True, "content": [{"type": "text", "text": "Timed out"}]}},
            ReplyLost,
        ),
    ]:
        site.pages["/mcp"] = answer
        with pytest.raises(kind, match="It says"):
            await client.complete_checkout("chk_1", CARD, "key-1")


async def test_a_hosted_profile_is_checked(home, link, site, secure_site, tmp_path):
    files = await write_profiles(home, tmp_path / "public")
    cached = {"Cache-Control": "Public, max-age=600"}
    pages = {f"/ucp/{it.name}": {"body": it.read_bytes(), "headers": cached} for it in files}
    site.pages = secure_site.pages = pages
    assert await check_profiles(home, link, f"{secure_site.url}/ucp/{files[0].name}") == []
    assert await check_profiles(home, link, f"{site.url}/ucp/") == [
        "Stores fetch a profile only over HTTPS."
    ]
    first, second, third, fourth = pages.values()
    first.update(status=301, headers={"Location": "/"})
    second.update(headers={"Cache-Control": "public, max-age=59"})
    third.update(body=third["body"].replace(b'"x": "', b'"x": "A'))
    fourth.update(status=404)
    problems = await check_profiles(home, link, f"{secure_site.url}/ucp/")
    for problem, file, words in zip(
        problems, files, ["redirects", "Cache-Control", "key is missing", "404"], strict=True
    ):
        assert problem.startswith(file.name) and words in problem


async def test_one_key_is_made_however_many_ask_at_once(home):
    assert len({it.id for it in await asyncio.gather(*(signing_key(home) for _ in range(4)))}) == 1


@pytest.mark.parametrize("version", ["2026-01-11", APRIL])
async def test_the_merchant_refuses_a_wrong_signature_or_body(visit, version, monkeypatch):
    _, client = await visit(version)
    with pytest.raises(Rejected, match="quantity"):
        await client.create_checkout([Item("vase-1", 0)])
    sign = SigningKey._sign
    monkeypatch.setattr(SigningKey, "_sign", lambda key, data: sign(key, data + b" "))
    with pytest.raises(Rejected, match="Check the hosted agent profile") as refused:
        await client.create_checkout([Item("vase-1")])
    assert refused.value.code == "signature_invalid"


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("/ucp/", "/ucp/2026-04-08.json"),
        ("/ucp/2026-01-11.json", "/ucp/2026-04-08.json"),
        ("/profile.json", "/profile.json"),
        ("/.well-known/ucp?of=ada", "/.well-known/ucp?of=ada"),
    ],
)
def test_stores_are_sent_the_file_of_their_version_or_else_the_very_address(written, sent):
    site = "https://agent.example"
    assert profile_address(site + written, "2026-04-08") == site + sent
