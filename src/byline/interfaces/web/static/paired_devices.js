// Taking a pairing code off the page once it has been used, or has run out.

import { pause, request } from "./requests.js";

for (;;) {
  await pause(1000);
  if (!document.querySelector(".invitation")) continue;
  const isOpen = await request("/control/devices/pair").then((it) => it.json(), () => true);
  if (!isOpen) location.reload();
}
