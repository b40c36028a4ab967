// Keeps each channel's state up to date, and puts a pairing code away once it cannot be used.

import { fill } from "./dom.js";
import { pause, request } from "./requests.js";

async function refresh() {
  // Found first, so that a reply from before a new code cannot put that code away.
  const rows = document.querySelectorAll("[data-channel]");
  if (!rows.length || document.hidden) return;
  const states = await (await request("/control/channels/states")).json();
  for (const row of rows) {
    const state = states[row.dataset.channel];
    if (!state) continue;
    fill(row.querySelector("[data-state]"), state.html);
    if (!state.pairing) row.querySelector("[data-pairing]")?.remove();
  }
}

for (;;) {
  await pause(1000);
  await refresh().catch(() => {}); // The daemon may be restarting.
}
