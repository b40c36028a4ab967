import asyncio
import gzip

import pytest
from aiohttp import web

from byline.core.errors import BylineError
from byline.sandbox.network import Refused, SearchHit, download, fetch, markup, search
from tests.sandbox.network.rig import hello


async def site(rig, body=b"", status=200, **headers):
    async def answer(request):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return web.Response(body=body, status=status, headers=named)

    return f"http://listed.test:{await rig.serve(answer)}"


async def test_html_becomes_markdown(rig):
    html = """<meta charset="koi8-r"><title>Мир</title><style>p {}</style><script>run()</script>
    <h2>Part</h2><p hidden>unseen</p><p><a href="../b?c">link</a> <a href="javascript:x">x</a>
    <img src="data:image/png;base64,AAAA"></p><pre>a_b = 1</pre>"""
    url = await site(rig, html.encode("koi8-r"), Content_Type="text/html")
    page = await fetch(f"{url}/a/page", rig.gate)
    assert page.text.startswith(f"# Мир\n\n## Part\n\n[link]({url}/b?c) x")
    assert "```\na_b = 1\n```" in page.text
    assert not any(word in page.text for word in ("run()", "p {}", "unseen", "AAAA"))


@pytest.mark.parametrize(
    ("kind", "data", "text"),
    [
        ("text/plain; charset=iso-8859-1", b"<b>caf\xe9\x85", "<b>café…"),
        ("text/plain; charset=nonsense", "é".encode(), "é"),
        ("application/ld+json", b"{}", "{}"),
        ("application/pdf", b"%PDF", None),
    ],
)
async def test_other_text_stays_as_it_is_and_the_rest_is_data(rig, kind, data, text):
    page = await fetch(await site(rig, data, Content_Type=kind), rig.gate)
    assert (page.media_type, page.text, page.data) == (kind.split(";")[0], text, data)


@pytest.mark.slow
def test_html_that_is_too_deep_or_too_long_still_gives_text(monkeypatch):
    assert markup.text(b"<div>" * 3000 + b"deep", "text/html", None, "http://a.test") == "deep"
    monkeypatch.setattr(markup, "LONGEST_HTML", 6)
    assert markup.text(b"<p>abcdef", "text/html", None, "").startswith("abc\n\n[The rest")


async def test_a_redirect_goes_through_the_gate_and_takes_no_secret_along(
    rig, tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("default login me password ambient")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    port = await rig.serve(hello)
    url = await site(rig, status=302, Location=f"http://listed.test:{port}/b", Set_Cookie="a=b")
    page = await fetch(url.replace("//", "//me:secret@"), rig.gate)
    assert (page.url, page.text) == (f"http://listed.test:{port}/b", "hello")
    assert not {"Cookie", "Authorization"} & set(rig.requests[-1].headers)
    assert len(rig.attempts) == 2
    with pytest.raises(Refused, match=r"other\.test"):
        await fetch(await site(rig, status=301, Location=f"//other.test:{port}"), rig.gate)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"status": 404}, "status 404"),
        ({"status": 302, "Location": "/again"}, "redirects more than 10"),
        ({"status": 302, "Location": "file:///x"}, "not an http"),
        ({"body": b"not gzip", "Content_Encoding": "gzip"}, "malformed"),
        ({"body": gzip.compress(bytes(21 << 20)), "Content_Encoding": "gzip"}, "over 20 MB"),
    ],
    ids=["not found", "endless redirects", "redirect to a file", "broken gzip", "gzip bomb"],
)
async def test_a_bad_reply_is_a_plain_error(rig, reply, message):
    with pytest.raises(BylineError, match=message):
        await fetch(await site(rig, **reply), rig.gate)


@pytest.mark.parametrize("url", ["", "a.test", "ftp://a.test", "http://", "http://a.test:99999"])
async def test_only_a_web_address_is_fetched(rig, url):
    with pytest.raises(BylineError, match="not an http"):
        await fetch(url, rig.gate)


@pytest.mark.slow
async def test_a_server_that_hangs_or_hangs_up_is_a_plain_error(rig, monkeypatch):
    async def hang(request):
        if request.path == "/up":
            request.transport.abort()
        await asyncio.Event().wait()

    url = f"http://listed.test:{await rig.serve(hang)}"
    with pytest.raises(BylineError, match="cut short"):
        await fetch(f"{url}/up", rig.gate)
    monkeypatch.setattr(download, "SECONDS", 0.1)
    with pytest.raises(BylineError, match="took more than"):
        await fetch(url, rig.gate)


async def test_a_certificate_must_be_for_the_name(rig):
    port = await rig.serve(hello, tls=True)
    assert (await fetch(f"https://listed.test:{port}", rig.gate)).text == "hello"
    with pytest.raises(BylineError, match="certificate is not trusted"):
        await fetch(f"https://approved.test:{port}", rig.gate)


async def searxng(rig, formats=("html", "json"), results=(), failed=()):
    """Written from SearXNG's documentation and source."""

    async def answer(request):
        if request.path != "/searx/search":
            raise web.HTTPNotFound
        if (wanted := request.query.get("format", "html")) not in formats:
            raise web.HTTPForbidden
        if wanted == "html":
            return web.Response(text="<html>", content_type="text/html")
        if not (query := request.query.get("q")):
            return web.json_response({"error": "No query"}, status=400)
        reply = {"query": query, "results": results, "unresponsive_engines": failed, "answers": []}
        return web.json_response(reply)

    return f"http://127.0.0.1:{await rig.serve(answer)}/searx/"


async def test_a_search_gives_hits_and_is_logged(rig):
    results = [
        {"url": "https://a.test/", "title": "A", "content": "About a", "engine": "wikipedia"},
        {"url": None, "title": "No link"},
        {"url": "https://b.test/", "title": "B"},
    ]
    hits = await search("c++ & é 100%25", await searxng(rig, results=results), rig.attempts.append)
    assert hits == [
        SearchHit("A", "https://a.test/", "About a"),
        SearchHit("B", "https://b.test/", ""),
    ]
    assert rig.requests[0].query["q"] == "c++ & é 100%25"
    assert [(attempt.host, attempt.allowed) for attempt in rig.attempts] == [("127.0.0.1", True)]


async def test_a_search_that_fails_says_why(rig):
    elsewhere = await site(rig, status=302, Location="http://other.test/")
    for engine, message in {
        await searxng(rig, formats=["html"]): "json is added to search.formats",
        await searxng(rig, failed=[["brave", "timeout"]]): r"brave \(timeout\)",
        f"http://127.0.0.1:{await rig.serve(hello)}": "did not answer as SearXNG does",
        elsewhere.replace("listed.test", "127.0.0.1"): "redirects to another host",
        "searx.test": "needs an http",
    }.items():
        with pytest.raises(BylineError, match=message):
            await search("a", engine, rig.attempts.append)


async def test_a_page_with_a_long_header_is_fetched(rig):
    url = await site(rig, b"hello", Content_Type="text/plain", Content_Security_Policy="a" * 9000)
    assert (await fetch(url, rig.gate)).text == "hello"
