// The page as an installed app: its service worker, and the colour of the bar above it.

// Not at 127.0.0.1, whose port another program may have next.
if (location.protocol === "https:" || location.hostname.endsWith(".localhost")) {
  // It is refused while the certificate is not trusted, and the page works without it.
  navigator.serviceWorker?.register("/service-worker.js").catch(() => {});
}

function followTheme() {
  const { theme } = document.documentElement.dataset;
  for (const meta of document.querySelectorAll("meta[name=theme-color]")) {
    const own = meta.dataset.scheme;
    meta.media = theme ? (theme === own ? "all" : "not all") : `(prefers-color-scheme: ${own})`;
  }
}

new MutationObserver(followTheme).observe(document.documentElement, { attributeFilter: ["data-theme"] });
followTheme();
