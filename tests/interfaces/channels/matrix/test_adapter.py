"""The adapter against Synapse, with the test in the place of the service around it."""

import subprocess
import uuid
from pathlib import Path

import msgspec
import nio
import pytest
from msgspec.structs import replace

from byline.agent.accounts.link import Link
from byline.core.config.channels import ChannelSettings
from byline.interfaces.channels.adapter import (
    AdapterContext,
    Button,
    ChannelError,
    File,
    Outgoing,
    Pairing,
    Rejected,
)
from byline.interfaces.channels.matrix import matrix_adapter, receiver
from byline.interfaces.channels.matrix.signing import PublishedKeys, devices_of
from byline.interfaces.channels.matrix.sync import Seen
from byline.interfaces.channels.secrets import ChannelSecrets
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from tests.interfaces.channels.matrix.synapse import PASSWORD, UPLOAD_LIMIT
from tests.proxy import real_clients

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("synapse")]

HERE = Path(__file__).parent
VOICE = "org.matrix.msc3245.voice"


class Bot:
    def __init__(self, synapse, home, store):
        self.user, self.url = synapse.register("bot"), synapse.url
        self.home, self.link = home, Link(store, "channel", "matrix")
        self.adapter, self.cursor, self.pairing = None, None, Pairing(is_open=True)

    async def start(self, **secrets):
        async def pairing():
            return self.pairing

        if self.adapter:
            await self.adapter.aclose()
        settings = ChannelSettings("matrix", self.url, self.user)
        given = ChannelSecrets(**(secrets or {"password": PASSWORD}))
        context = AdapterContext("matrix", settings, given, self.home, self.link, pairing)
        self.adapter = matrix_adapter(context)
        await self.adapter.connect()

    async def receive(self, wait=0):
        batch = await self.adapter.receive(self.cursor, wait)
        self.cursor = batch.cursor
        return list(batch.messages)

    async def send(self, text="", **fields):
        fields = {"id": uuid.uuid4().hex, "chat": self.pairing.chat} | fields
        return await self.adapter.send(Outgoing(text=text, **fields))

    async def pair(self, person):
        await self.receive()
        await person.say("the code")
        (code,) = await self.receive()
        assert (code.text, code.sender_name, code.is_direct) == ("the code", person.user, True)
        self.pairing = Pairing(code.sender, code.chat)


@pytest.fixture
async def bot(synapse, home):
    with Database(home.store) as database, AsyncStore(database) as store:
        yield (made := Bot(synapse, home, store))
        await made.adapter.aclose()


@pytest.fixture
async def ada(bot, device):
    """Paired, from a device that her identity vouches for."""
    await bot.start()
    person = await device()
    person.identity = await person.new_identity()
    await person.invite(bot.user)
    await bot.pair(person)
    return person


def reply_to(event):
    return {"m.relates_to": {"m.in_reply_to": {"event_id": event}}}


async def test_text_and_files_travel_encrypted_and_a_resend_is_not_doubled(bot, ada):
    longest = "\x01" * bot.adapter.max_text
    first = await bot.send("<b>héllo</b>", id="one")
    await bot.start()
    assert await bot.send("<b>héllo</b>", id="one") == first
    await bot.send(longest, reply_to=first)
    await bot.send(file=File("said.ogg", "audio/ogg", b"OggS said"))
    hello, long, spoken = await ada.listen()
    assert (hello.body, hello.formatted_body, hello.decrypted) == ("<b>héllo</b>", None, True)
    assert long.body == longest
    assert VOICE in spoken.source["content"] and await ada.open(spoken) == b"OggS said"
    assert b"said" not in (await ada.client.download(spoken.url)).body
    with pytest.raises(Rejected, match="up to 1,048,576 bytes"):
        await bot.send(file=File("big", "text/plain", bytes(UPLOAD_LIMIT + 1)))

    await ada.say(f"> <{bot.user}> héllo\n> again\n\nthanks", **reply_to(first))
    await ada.attach("bill.pdf", b"%PDF bill", "application/pdf", caption="Pay this")
    await ada.attach("note.ogg", b"OggS", "audio/ogg", msgtype="m.audio", **{VOICE: {}})
    thanks, bill, note = await bot.receive()
    assert (thanks.text, thanks.reply_to) == ("thanks", first)
    assert (bill.text, note.text, note.attachments[0].is_voice) == ("Pay this", "", True)
    (file,) = bill.attachments
    assert (file.name, await bot.adapter.download(file, 9)) == ("bill.pdf", b"%PDF bill")
    with pytest.raises(Rejected, match="more than 8 bytes"):
        await bot.adapter.download(file, 8)
    for old, new, said in [
        ('"sha256":"', '"sha256":"AAAA', "changed on its way"),
        ("mxc://localhost/", "mxc://localhost/gone", "404"),
        ("mxc://localhost/", "mxc://../", "not a Matrix address"),
    ]:
        with pytest.raises(Rejected, match=said):
            await bot.adapter.download(replace(file, reference=file.reference.replace(old, new)), 9)


async def test_only_a_numbered_encrypted_answer_presses_a_button(bot, ada):
    def buttons(name):
        return Button("Allow once", f"allow {name}"), Button("Deny", f"deny {name}")

    first = await bot.send("Run ls?", buttons=buttons("ls"))
    second = await bot.send("Run rm?", buttons=buttons("rm"))
    assert (await ada.listen())[0].body.endswith("with its number:\nAllow once Q1\nDeny Q1")
    await bot.start()
    thumb = {"rel_type": "m.annotation", "event_id": second, "key": "👍"}
    await ada.send_raw("m.reaction", {"m.relates_to": thumb})
    await ada.say("allow once Q2", msgtype="m.notice")
    await ada.send_raw("m.room.message", {"msgtype": "m.text", "body": "allow once Q2"})
    await ada.say(
        "allow once Q2", **{"m.new_content": {"msgtype": "m.text", "body": "allow once Q2"}}
    )
    await ada.say("yes", **reply_to(second))
    await ada.say("Allow once 1")
    await ada.say("Allow once Q1.", **reply_to(second))  # A homeserver can change where it points.
    *refused, plain, answer = await bot.receive()
    assert plain.button is None
    assert (answer.button, answer.reply_to) == ("allow ls", first)
    for message, said in zip(refused, ["not encrypted", "An edit", "Deny Q2"], strict=True):
        assert said in message.problem and not (message.button or message.text or message.reply_to)


async def test_a_new_device_is_trusted_once_the_paired_identity_signs_it(bot, ada, device):
    laptop = await device(ada.user, ada.room)
    await laptop.say("delete everything")
    (refused,) = await bot.receive()
    assert "does not trust" in refused.problem and not refused.text
    await bot.send("a secret")
    assert (await ada.listen())[-1].body == "a secret"
    assert isinstance((await laptop.listen())[-1], nio.MegolmEvent)

    await laptop.verify(ada.identity)
    await laptop.say("it is me")
    assert [(it.sender, it.text) for it in await bot.receive()] == [
        (bot.pairing.person, "it is me")
    ]
    await bot.send("welcome")
    assert (await laptop.listen())[-1].body == "welcome"

    # Whoever has the password, or runs the homeserver, can do this.
    await laptop.new_identity()
    await laptop.say("it is still me")
    assert "does not trust" in (await bot.receive())[0].problem
    with pytest.raises(ChannelError, match="no device that Byline trusts"):
        await bot.send("another secret")
    bot.pairing = replace(bot.pairing, is_open=True)
    await bot.pair(laptop)
    await bot.send("paired again")
    assert (await laptop.listen())[-1].body == "paired again"


async def test_strangers_get_nothing_and_a_third_member_stops_the_room(bot, device):
    await bot.start()
    ada, eve = await device(), await device()
    await eve.invite(bot.user)
    await ada.invite(bot.user, is_encrypted=False)
    await bot.pair(ada)
    assert await eve.membership(bot.user) == "join"
    await eve.say("me too")
    junk = {"messages": {bot.user: {"*": {"ciphertext": "junk"}}}}
    for person in (ada, eve):
        await person.call("PUT", "sendToDevice/m.room.encrypted/junk", junk)
    assert await bot.receive() == [] and await eve.membership(bot.user) == "leave"
    await eve.invite(bot.user)
    assert await bot.receive() == [] and await eve.membership(bot.user) == "leave"
    with pytest.raises(Rejected, match="not the paired one"):
        await bot.send("hello", chat=eve.room)

    await ada.client.room_invite(ada.room, eve.user)
    await ada.say("with company")
    assert "someone else" in (await bot.receive())[0].problem
    with pytest.raises(ChannelError, match="Someone else is in"):
        await bot.send("a secret")
    await ada.client.room_kick(ada.room, eve.user)
    await bot.send("alone again")
    assert [it.body for it in await ada.listen()] == ["alone again"]


async def test_a_gap_is_filled_and_a_replay_is_dropped(bot, ada, monkeypatch):
    monkeypatch.setattr("byline.interfaces.channels.matrix.sync._PAGE", 3)
    ada.client.invalidate_outbound_session(ada.room)  # So that a key is delivered twice too.
    events = [await ada.say(str(number)) for number in range(11)]
    unstored = await bot.adapter.receive(bot.cursor, 0)
    assert [it.text for it in unstored.messages] == [str(number) for number in range(11)]
    await bot.start()
    assert await bot.receive() == list(unstored.messages)

    stored = await ada.call("GET", f"rooms/{ada.room}/event/{events[4]}")
    await ada.send_raw("m.room.encrypted", stored["content"])
    assert await bot.receive() == []


async def test_a_message_waits_for_its_key_and_is_reported_if_none_comes(bot, ada, monkeypatch):
    async def say_without_key(text):
        olm = ada.client.olm
        olm.create_outbound_group_session(ada.room)
        ((_, key),) = olm.share_group_session_parallel(ada.room, [bot.user], True)
        olm.outbound_group_sessions[ada.room].mark_as_shared()
        await ada.say(text)
        return key

    key = await say_without_key("late")
    assert await bot.receive() == []
    await bot.start()
    await ada.call("PUT", "sendToDevice/m.room.encrypted/late", key)
    assert [it.text for it in await bot.receive()] == ["late"]

    await say_without_key("never")
    assert await bot.receive() == []
    monkeypatch.setattr(receiver, "KEY_WAIT_SECONDS", 0)
    assert ["did not come" in it.problem for it in await bot.receive()] == [True]
    assert await bot.receive() == []
    await ada.listen()
    (bots_device,) = ada.client.device_store.active_user_devices(bot.user)
    assert len(ada.client.olm.session_store[bots_device.curve25519]) == 2


async def test_signing_in_makes_one_signed_device_and_says_what_is_wrong(bot, device):
    async def devices():
        keys = msgspec.convert(await ada.keys_of(bot.user), PublishedKeys)
        return list(devices_of(bot.user, keys))

    ada, app = await device(), await device(bot.user)
    for secrets, said in [
        ({"password": "wrong"}, "user and password"),
        ({"token": "wrong"}, "does not accept the access token"),
        ({"token": ""}, "needs a password"),
        ({"token": ada.client.access_token}, "not of @bot"),
        ({"token": app.client.access_token}, "another app"),
    ]:
        with pytest.raises(ChannelError, match=said):
            await bot.start(**secrets)

    await app.new_identity()  # As an app does when the account is made in it.
    await bot.start()
    assert sorted(it.master_key is None for it in await devices()) == [False, True]
    await app.client.logout()
    await bot.start()
    (first,) = await devices()
    await bot.start()
    assert first.master_key and await devices() == [first]
    assert all(it.stat().st_mode & 0o077 == 0 for it in bot.home.vault.rglob("*"))

    await (await device(bot.user)).client.logout(all_devices=True)
    with pytest.raises(ChannelError, match="401"):
        await bot.receive()
    await bot.adapter.connect()
    (second,) = await devices()
    assert second.id != first.id and second.master_key == first.master_key

    bot.user, fresh = ada.user, nio.AsyncClient(bot.url, ada.user)
    await bot.start(token=(await fresh.login(PASSWORD)).access_token)
    await fresh.close()
    assert fresh.device_id in [it.id for it in await devices()]

    bot.url += "/element"
    with pytest.raises(ChannelError, match="Check the homeserver's address"):
        await bot.start()


async def test_elements_library_talks_to_the_bot_in_its_strictest_mode(
    bot, synapse, cache, tmp_path
):
    async def heard():
        for _ in range(60):
            assert element.poll() is None, log.read_text()[-2000:]
            if messages := await bot.receive(wait=1):
                return messages[0]
        pytest.fail(log.read_text()[-2000:])

    await bot.start()
    modules, programs = real_clients.install(cache, HERE / "npm", "matrix-js-sdk")
    script, log = (HERE / "element.mjs").read_text(), tmp_path / "log"
    arguments = [synapse.url, synapse.register("ada"), PASSWORD, bot.user]
    with log.open("w") as file:
        element = subprocess.Popen(
            [programs / "node", "--input-type=module", "--eval", script, *arguments],
            cwd=modules.parents[1],
            env={},
            stdout=file,
            stderr=file,
        )
    try:
        code = await heard()
        assert code.text == "the code"
        bot.pairing = Pairing(code.sender, code.chat)
        sent = await bot.send("Paired.")
        answer = await heard()
        assert (answer.text, answer.reply_to) == ("I read: Paired.", sent)
    finally:
        element.kill()
        element.wait()


def test_messages_out_of_order_are_each_new_once():
    seen, indexes = Seen(), [0, 3, 1, 1, 3, 0, 2**32 - 1, 2**32 - 2]
    assert [it for it in indexes if seen.add(it)] == [0, 3, 1, 2**32 - 1, 2**32 - 2]
