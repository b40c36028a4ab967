// Shows a screen of its own when Byline cannot be reached. That screen's files are all that it keeps.
// The server puts `CACHED` ahead of this.

const CACHE = "offline";

addEventListener("install", (event) => {
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(CACHED.files)).then(() => skipWaiting()));
});

addEventListener("fetch", (event) => {
  const { request } = event;
  const { pathname } = new URL(request.url);
  if (request.method !== "GET" || pathname.startsWith("/api/")) return;
  if (request.destination === "document") event.respondWith(fetchOr(request, CACHED.offline));
  else if (CACHED.files.includes(pathname)) event.respondWith(fetchOr(request, pathname));
});

async function fetchOr(request, cached) {
  const response = await fetch(request).catch(() => null);
  // A proxy in front answers for a daemon that is away, without Byline's own headers.
  const isAway = !response || (response.status >= 502 && !response.headers.has("content-security-policy"));
  return (isAway && (await caches.match(cached))) || response || Response.error();
}
