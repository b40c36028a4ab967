// Reloading a previewed site when its files change, and listing what it was kept from.

import { fill } from "./dom.js";
import { attempt, pause, request } from "./requests.js";

const frame = document.querySelector("iframe");
const blocked = document.getElementById("blocked");
let shown;

await attempt(blocked, async () => {
  for (;;) {
    const { version, html } = await (await request(blocked.dataset.state)).json();
    if (shown !== undefined && shown !== String(version)) frame.src = frame.getAttribute("src");
    shown = String(version);
    fill(blocked, html);
    await pause(1000);
  }
});
