"""The two small servers of the speed benchmark: `upstream PORT`, and `relay PORT UPSTREAM_URL`."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator

import aiohttp
import uvloop
from aiohttp import web

from benchmarks.proxy_rig import KEY, STREAMED, chat_chunk, chat_reply, summary

EVENTS = [
    *map(chat_chunk, STREAMED),
    chat_chunk("", "stop") + b"data: [DONE]\n\n",
]
SSE = {"content-type": "text/event-stream"}


async def answer(request: web.Request) -> web.StreamResponse:
    """The end of a request says how it is to be answered."""
    body = await request.read()
    if b"answer:" not in body:
        return web.json_response(chat_reply(summary(body)))
    if b"answer:burst" in body:
        return web.Response(body=b"".join(EVENTS), headers=SSE)
    response = web.StreamResponse(headers=SSE)
    await response.prepare(request)
    for event in EVENTS:
        await response.write(event)
        await asyncio.sleep(0.01 if b"answer:paced" in body else 5)
    return response


async def relay(request: web.Request) -> web.StreamResponse:
    """The least that a gateway does: it reads the request, names the model, and adds its key."""
    asked = await request.json() | {"model": "gpt-4o"}
    headers = {"authorization": f"Bearer {KEY}"}
    async with request.app[HTTP].post(
        sys.argv[3] + request.path, json=asked, headers=headers
    ) as reply:
        if not asked.get("stream"):
            return web.Response(body=await reply.read(), content_type="application/json")
        response = web.StreamResponse(headers=SSE)
        await response.prepare(request)
        parses = "x-parse" in request.headers
        rest = b""
        async for chunk in reply.content.iter_any():
            if parses:
                *events, rest = (rest + chunk).split(b"\n\n")
                chunk = b"".join(map(_rewritten, events))
            await response.write(chunk)
        return response


def _rewritten(event: bytes) -> bytes:
    data = event.removeprefix(b"data: ")
    return b"data: %b\n\n" % (data if data == b"[DONE]" else json.dumps(json.loads(data)).encode())


async def _session(app: web.Application) -> AsyncIterator[None]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as app[HTTP]:
        yield


async def _healthy(_: web.Request) -> web.Response:
    return web.Response()


HTTP = web.AppKey("http", aiohttp.ClientSession)

if __name__ == "__main__":
    app = web.Application(client_max_size=2**25)
    app.cleanup_ctx.append(_session)
    app.router.add_get("/healthz", _healthy)
    app.router.add_post("/v1/chat/completions", answer if sys.argv[1] == "upstream" else relay)
    options = {"access_log": None, "handler_cancellation": True, "backlog": 2048}
    web.run_app(
        app, host="127.0.0.1", port=int(sys.argv[2]), loop=uvloop.new_event_loop(), **options
    )
