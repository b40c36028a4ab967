"""Someone's Matrix app, played by matrix-nio's own client."""

import io
import secrets

import nio
from nio.crypto.attachments import decrypt_attachment

from byline.interfaces.channels.matrix.signing import CrossSigningKeys
from tests.interfaces.channels.matrix.synapse import PASSWORD


class Person:
    """One device of a user."""

    def __init__(self, synapse, user, folder):
        self.synapse, self.user, self.room, self.heard = synapse, user, None, []
        config = nio.AsyncClientConfig(store=nio.store.SqliteStore, max_timeouts=0)
        self.client = nio.AsyncClient(synapse.url, user, store_path=str(folder), config=config)

    async def sign_in(self):
        assert isinstance(await self.client.login(PASSWORD), nio.LoginResponse)
        await self.client.keys_upload()
        return self

    async def call(self, method, path, body=None):
        async with self.client.client_session.request(
            method,
            f"{self.synapse.url}/_matrix/client/v3/{path}",
            json=body,
            headers={"authorization": f"Bearer {self.client.access_token}"},
        ) as reply:
            assert reply.ok, await reply.text()
            return await reply.json()

    async def keys_of(self, user):
        return await self.call("POST", "keys/query", {"device_keys": {user: []}})

    async def new_identity(self):
        identity = CrossSigningKeys(self.user, secrets.token_bytes(32))
        auth = {"type": "m.login.password", "user": self.user, "password": PASSWORD}
        await self.call("POST", "keys/device_signing/upload", identity.published() | {"auth": auth})
        await self.verify(identity)
        return identity

    async def verify(self, identity):
        device = self.client.device_id
        signed = identity.sign_device(
            (await self.keys_of(self.user))["device_keys"][self.user][device]
        )
        reply = await self.call("POST", "keys/signatures/upload", {self.user: {device: signed}})
        assert not reply["failures"]

    async def invite(self, bot, is_encrypted=True):
        state = [nio.EnableEncryptionBuilder().as_dict()] * is_encrypted
        created = await self.client.room_create(
            is_direct=True,
            invite=[bot],
            initial_state=state,
            preset=nio.RoomPreset.trusted_private_chat,
        )
        self.room = created.room_id

    async def membership(self, user):
        return (await self.call("GET", f"rooms/{self.room}/state/m.room.member/{user}"))[
            "membership"
        ]

    async def listen(self, wait=0):
        """Returns all that others have sent to the room. What it cannot read is a MegolmEvent."""
        news = await self.client.sync(wait * 1000, {"room": {"timeline": {"limit": 500}}})
        if self.client.should_query_keys:
            await self.client.keys_query()
        if joined := news.rooms.join.get(self.room):
            kinds = (nio.RoomMessage, nio.MegolmEvent)
            messages = [it for it in joined.timeline.events if isinstance(it, kinds)]
            self.heard += [it for it in messages if it.sender != self.user]
        return self.heard

    async def say(self, text, **content):
        if self.room not in self.client.rooms or not self.client.rooms[self.room].encrypted:
            await self.listen()
        content = {"msgtype": "m.text", "body": text} | content
        sent = await self.client.room_send(
            self.room, "m.room.message", content, ignore_unverified_devices=True
        )
        return sent.event_id

    async def send_raw(self, kind, content):
        await self.call("PUT", f"rooms/{self.room}/send/{kind}/{secrets.token_hex()}", content)

    async def attach(self, name, data, media_type, caption=None, **content):
        uploaded, secret = await self.client.upload(
            io.BytesIO(data), encrypt=True, filesize=len(data)
        )
        file, info = secret | {"url": uploaded.content_uri}, {"mimetype": media_type}
        content = {"msgtype": "m.file", "filename": name, "file": file, "info": info} | content
        await self.say(caption or name, **content)

    async def open(self, event):
        stored = (await self.client.download(event.url)).body
        return decrypt_attachment(stored, event.key["k"], event.hashes["sha256"], event.iv)
