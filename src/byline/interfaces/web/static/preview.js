// Reloading a previewed site when its files change, and listing what it was kept from.

import { fill } from "./dom.js";
import { pause, request } from "./requests.js";

const frame = document.querySelector("iframe");
const blocked = document.getElementById("blocked");
let shown;

for (;;) {
  try {
    const { version, html } = await (await request(blocked.dataset.state)).json();
    if (shown !== undefined && shown !== String(version)) frame.src = frame.getAttribute("src");
    shown = String(version);
    fill(blocked, html);
  } catch (error) {
    // With no status, the daemon is away and may come back. Otherwise the page will say what is wrong.
    if (error.status === 401 || error.status === 404) location.reload();
  }
  await pause(1000);
}
