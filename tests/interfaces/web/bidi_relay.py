"""Runs Firefox for Playwright: bidi_relay.py FIREFOX [ARGUMENT...]

Playwright stops if Firefox does not know one of its newest commands for emulation, though it is
asked to emulate nothing. This answers those, and passes all else on as it is.
"""

import asyncio
import json
import sys

import aiohttp
from aiohttp import web

LISTENING = "WebDriver BiDi listening on "


async def relay(request, address):
    await (playwright := web.WebSocketResponse(max_msg_size=0)).prepare(request)
    async with (
        aiohttp.ClientSession() as http,
        http.ws_connect(f"{address}/session", max_msg_size=0) as firefox,
    ):

        async def pass_commands():
            async for command in playwright:
                await firefox.send_str(command.data)

        passing = asyncio.create_task(pass_commands())
        async for message in firefox:
            reply = message.json()
            if reply.get("error") == "unknown command" and reply["message"].startswith(
                "emulation."
            ):
                reply = {"type": "success", "id": reply["id"], "result": {}}
            await playwright.send_str(json.dumps(reply))
        passing.cancel()
    return playwright


async def main():
    firefox = await asyncio.create_subprocess_exec(*sys.argv[1:], stderr=asyncio.subprocess.PIPE)
    async for raw in firefox.stderr:
        if (line := raw.decode(errors="replace").strip()).startswith(LISTENING):
            address = line.removeprefix(LISTENING)
            runner = web.ServerRunner(web.Server(lambda it, to=address: relay(it, to)))
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            line = f"{LISTENING}ws://127.0.0.1:{runner.addresses[0][1]}"
        print(line, file=sys.stderr, flush=True)
    await firefox.wait()


if __name__ == "__main__":
    asyncio.run(main())
