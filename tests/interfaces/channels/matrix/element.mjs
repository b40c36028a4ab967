// Element's own library, set to exchange keys only with devices that their owners have signed.
// It invites the bot, says "the code", and answers the bot's first message.
import * as sdk from "matrix-js-sdk";
import { OnlySignedDevicesIsolationMode } from "matrix-js-sdk/lib/crypto-api/index.js";

const [baseUrl, user, password, bot] = process.argv.slice(-4);
const login = { type: "m.login.password", identifier: { type: "m.id.user", user }, password };
const session = await sdk.createClient({ baseUrl }).loginRequest(login);
const client = sdk.createClient({
  baseUrl,
  userId: user,
  deviceId: session.device_id,
  accessToken: session.access_token,
});

async function until(condition) {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 50));
}

await client.initRustCrypto({ useIndexedDB: false });
const crypto = client.getCrypto();
crypto.setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
await client.startClient();
await until(() => client.isInitialSyncComplete());
await crypto.bootstrapCrossSigning({ authUploadDeviceSigningKeys: (send) => send(login) });

const { room_id: room } = await client.createRoom({
  is_direct: true,
  invite: [bot],
  preset: "trusted_private_chat",
  initial_state: [{ type: "m.room.encryption", content: { algorithm: "m.megolm.v1.aes-sha2" } }],
});
await until(() => client.getRoom(room)?.getMember(bot)?.membership === "join");
client.on(sdk.MatrixEventEvent.Decrypted, (event) => {
  if (event.getSender() !== bot) return;
  client.sendMessage(room, {
    msgtype: "m.text",
    body: `I read: ${event.getContent().body}`,
    "m.relates_to": { "m.in_reply_to": { event_id: event.getId() } },
  });
});
await client.sendTextMessage(room, "the code");
