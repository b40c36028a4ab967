// The page around a preview: where the frame is, reloading it, and what it was kept from.

import { confirmed, fill } from "./dom.js";
import { api, attempt, pause, request } from "./requests.js";

const servers = document.getElementById("servers").dataset;
const start = document.getElementById("start");
let frame = document.querySelector("iframe");

/** With no status, the daemon is away and may come back. Otherwise the page will say what is wrong. */
async function poll(address, take) {
  for (;;) {
    try {
      take(await (await request(address)).json());
    } catch (error) {
      if (error.status === 401 || error.status === 404) return location.reload();
    }
    await pause(1000);
  }
}

function isOutside(url) {
  if (["mailto:", "tel:", "sms:"].includes(url.protocol)) return true;
  const host = url.hostname.replace(/\.$/, "");
  const isHere = host === location.hostname || /^(127\.[\d.]+|0\.0\.0\.0|\[::(1|ffff:.*)?\]|(.*\.)?localhost)$/.test(host);
  return ["http:", "https:"].includes(url.protocol) && !isHere;
}

/** The site chooses the address, so it is opened only once the user has seen all of it. */
function offer(address) {
  const notice = document.getElementById("leaving");
  const leave = document.getElementById("leave");
  const url = URL.canParse(address) ? new URL(address) : null;
  leave.hidden = !(url && isOutside(url));
  let words = "This leads out of the preview:";
  if (leave.hidden) words = url ? "A preview cannot open this, since it is on your own machine:" : "A preview cannot open windows. Ask the agent to show this in the page itself.";
  notice.querySelector("span").textContent = words;
  notice.querySelector("code").textContent = url?.href ?? "";
  notice.hidden = false;
  leave.onclick = async () => {
    const warning = `${url.href}\n\nAll of this address is sent, and the site may have put something from your files in it.`;
    if (!(await confirmed(`Open ${url.host || "this address"}?`, warning, "Open"))) return;
    open(url, "_blank", "noopener,noreferrer");
    notice.hidden = true;
  };
}

function show() {
  const { origin, first } = frame.dataset;
  const blocked = document.getElementById("blocked");
  const key = `preview ${origin} ${first}`;
  let place = JSON.parse(sessionStorage.getItem(key)) ?? { path: first };
  let isReturning, shown;

  function moveTo(next) {
    // What the frame says is the site's word, so it is only ever a path on the site's own origin.
    if (typeof next.path !== "string" || !next.path.startsWith("/")) return;
    place = { path: next.path.slice(0, 8000), left: Number(next.left) || 0, top: Number(next.top) || 0 };
    sessionStorage.setItem(key, JSON.stringify(place));
    const address = document.getElementById("address");
    if (address.textContent !== place.path) address.textContent = place.path;
  }

  /** A new frame loads even if only the fragment differs, and adds nothing to the history. */
  function load() {
    const fresh = frame.cloneNode();
    fresh.src = origin + place.path;
    frame.replaceWith(fresh);
    [frame, isReturning] = [fresh, true];
  }

  addEventListener("message", ({ source, origin: from, data, ports }) => {
    if (source !== frame.contentWindow || from !== origin) return;
    if (data?.place) moveTo(data.place);
    if (typeof data?.leaving === "string") offer(data.leaving);
    if (!data?.arrived) return;
    if (isReturning && data.arrived === place.path && (place.top || place.left)) {
      // By a port, since a message to the window would tell the site this page's secret host name.
      ports[0]?.postMessage({ scrollBack: { left: place.left, top: place.top } });
    } else moveTo({ path: data.arrived });
    isReturning = false;
  });
  // A script that sets `location` is stopped by this page's policy.
  addEventListener("securitypolicyviolation", (event) => event.effectiveDirective === "frame-src" && offer(event.blockedURI));
  document.getElementById("stay").addEventListener("click", () => (document.getElementById("leaving").hidden = true));
  document.getElementById("reload").addEventListener("click", load);
  document.getElementById("first").addEventListener("click", () => {
    moveTo({ path: first });
    load();
  });

  moveTo(place);
  load();
  poll(blocked.dataset.state, ({ version, html }) => {
    if (shown !== undefined && shown !== String(version)) load();
    shown = String(version);
    fill(blocked, html);
  });
}

start?.addEventListener("click", async () => {
  start.disabled = true;
  await attempt(start.closest(".empty"), async () => {
    await api("POST", `/sessions/${start.dataset.session}/messages`, { text: start.dataset.text });
    location.assign(`/c/${start.dataset.session}`);
  });
  start.disabled = false;
});
if (frame) show();
poll(servers.servers, (ports) => String(ports) !== servers.ports && location.reload());
