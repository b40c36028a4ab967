"""The real commands and daemon against Synapse."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.doubles import Turn, call
from tests.interfaces.channels.matrix.synapse import PASSWORD
from tests.support import PATIENCE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("synapse")]


class Relay:
    """Between the daemon and Synapse, to stop the daemon at a chosen request."""

    def __init__(self, synapse, http):
        self._synapse, self._http = synapse, http
        self._traps = []

    def trap(self, path, is_passed_on=False, after=None):
        """The next request for `path` gets no answer. `after` must first be in some reply."""
        caught = asyncio.get_running_loop().create_future()
        self._traps.append({"path": path, "pass": is_passed_on, "after": after, "caught": caught})
        return asyncio.wait_for(caught, PATIENCE)

    async def handle(self, request):
        trap = next(
            (it for it in self._traps if it["path"] in request.path and not it["after"]), None
        )
        if trap:
            self._traps.remove(trap)
        if not trap or trap["pass"]:
            async with self._http.request(
                request.method,
                self._synapse.url + request.raw_path,
                data=await request.read(),
                headers=[it for it in request.headers.items() if it[0] == "Authorization"],
            ) as reply:
                body = await reply.read()
        if trap:
            trap["caught"].set_result(None)
            await asyncio.Event().wait()
        for waiting in self._traps:
            if waiting["after"] and waiting["after"] in body:
                waiting["after"] = None
        return web.Response(status=reply.status, body=body)


@pytest.fixture
async def relay(synapse):
    async with aiohttp.ClientSession(skip_auto_headers=["content-type"]) as http:
        made = Relay(synapse, http)
        async with RawTestServer(made.handle) as server:
            made.url = str(server.make_url(""))
            yield made


async def test_a_chat_from_pairing_to_removal_with_kills(
    byline, daemon, model, relay, synapse, device, workspace
):
    async def command(*arguments, **options):
        return (await asyncio.to_thread(byline, "channels", *arguments, **options)).stdout

    async def hear(words):
        async with asyncio.timeout(PATIENCE):
            while not (found := [it for it in ada.heard if words in it.body]):
                await ada.listen(wait=1)
        return found[0]

    async def restart():
        await asyncio.to_thread(daemon.kill)
        await asyncio.to_thread(daemon.start)

    bot, ada = synapse.register("bot"), await device()
    where = "--url", relay.url, "--user", bot, "--workspace", workspace
    await command("add", "phone", "matrix", *where, input=PASSWORD)
    code, link = (await command("pair", "phone")).split()
    assert link == f"https://matrix.to/#/{bot}"
    await ada.invite(bot)
    await ada.say(code)  # Before the bot has joined.
    await asyncio.to_thread(daemon.start)
    await hear("Paired.")
    assert json.loads(await command("--json"))["person"] == ada.user

    work = [call("write", path="sum.txt", content="84"), call("schedule", task="Pay", at="2h")]
    model.script = [Turn(calls=work), Turn("It is in `sum.txt`.")]
    await ada.attach("bill.txt", b"Gas: 84 pounds", "text/plain", caption="Add this up")
    question = await hear("with its number")
    await ada.say("yes", **{"m.relates_to": {"m.in_reply_to": {"event_id": question.event_id}}})
    await ada.say(question.body.splitlines()[-1])  # The answer that denies.
    assert model.name in (await hear("It is in")).body
    await asyncio.wait_for(_until_file(ada), PATIENCE)
    assert await ada.open(ada.heard[-1]) == b"84"
    assert "Add this up" in json.dumps(model.requests[0]) and "bill.txt" in json.dumps(
        model.requests[0]
    )
    assert await asyncio.to_thread(daemon.get, "/schedules") == []

    model.script = [Turn(calls=work[1:]), Turn("It is arranged.")]
    await ada.say("Schedule it after all")
    await ada.say((await hear("Do not add it Q2")).body.splitlines()[-2])
    await hear("It is arranged.")
    assert len(await asyncio.to_thread(daemon.get, "/schedules")) == 1

    moments = {
        "decrypted but not stored": lambda: relay.trap("/keys/query"),
        "stored but not acknowledged": lambda: relay.trap("/sync", after=b"megolm"),
        "answered but not recorded": lambda: relay.trap("/send/", is_passed_on=True),
    }
    for moment, trap in moments.items():
        # A turn that the kill cuts short asks its model again.
        model.script = [Turn(f"Heard: {moment}")] * 2
        ada.client.invalidate_outbound_session(ada.room)
        caught = trap()
        await ada.say(f"Said: {moment}")
        await caught
        await restart()
        await hear(f"Heard: {moment}")
    model.script = [Turn("That is all.")]
    await ada.say("Anything else?")
    await hear("That is all.")
    for moment in moments:
        assert json.dumps(model.requests[-1]).count(f"Said: {moment}") == 1
        assert sum(f"Heard: {moment}" in it.body for it in ada.heard) == 1
    assert all(it.decrypted for it in ada.heard)
    assert len((await ada.keys_of(bot))["device_keys"][bot]) == 1

    await command("remove", "phone")
    assert list((byline.home.vault / "matrix").iterdir()) == []


async def _until_file(person):
    while not hasattr(person.heard[-1], "url"):
        await person.listen(wait=1)
