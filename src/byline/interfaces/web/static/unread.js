// The unread count wherever it shows, and the sidebar's list of conversations.

import { morph, parsed } from "./dom.js";
import { onStatus } from "./stream.js";

const session = location.pathname.match(/^\/c\/([^/]+)/)?.[1];
let title = document.title.replace(/^\(\d+\) /, "");
let unread = Number(document.querySelector("[data-unread]").dataset.unread);
let asks = false;

/** The tab's title, to which the count is added. */
export function setTitle(words) {
  title = words;
  document.title = `${unread ? `(${unread}) ` : ""}${asks ? "Approve? " : ""}${title}`;
}

onStatus((status) => {
  unread = status.unread;
  asks = status.asking.includes(session);
  setTitle(title);
  for (const badge of document.querySelectorAll("[data-unread]")) {
    badge.hidden = !unread;
    badge.firstChild.textContent = unread > 99 ? "99+" : unread;
  }
  navigator.setAppBadge?.(unread).catch(() => {}); // Only an installed app has one.

  const list = parsed(status.recent);
  if (session) list.querySelector(`[href="/c/${CSS.escape(session)}"]`)?.setAttribute("aria-current", "page");
  morph(document.querySelector("#menu .recent"), list);
});
