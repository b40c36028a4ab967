// What every page has: receipts in a drawer, forms that keep what was typed, and the theme.

import { confirmed, fill, localiseTimes } from "./dom.js";
import "./clicks.js";
import "./feedback.js";
import { post } from "./forms.js";
import "./pictures.js";
import { attempt, pause, request } from "./requests.js";
import "./unread.js";

const main = document.getElementById("main");

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-receipt]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const drawer = document.getElementById("receipt");
  await attempt(link.parentElement, async () => {
    fill(drawer.lastElementChild, await (await request(`${link.href}?bare`)).text());
    drawer.showModal();
    drawer.scrollTop = 0;
  });
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const button = form.querySelector("button:not([type=button])");
  const { confirm } = form.dataset;
  if (confirm && !(await confirmed(`${button.ariaLabel}?`, confirm, button.textContent))) return;
  if (button.disabled) return;
  button.disabled = true;
  await attempt(form, async () => {
    const response = await post(form).catch((error) => {
      button.disabled = false;
      throw error;
    });
    if (!response) return void (button.disabled = false);
    if (response.redirected) return response.url === location.href ? location.reload() : location.assign(response.url);
    if (response.status === 204) return;
    // A page that can be had only once, such as the one with a new token.
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    fill(main, page.getElementById("main").innerHTML);
    button.disabled = false; // It is still there if the page is the same as last time.
    main.focus();
    main.querySelector(".outcome")?.scrollIntoView({ block: "center" });
  });
});

// A store's picture may be gone. Its frame then stays empty.
document.addEventListener("error", ({ target }) => target.matches?.(".photo img") && target.remove(), true);
for (const early of document.querySelectorAll(".photo img")) {
  if (early.complete && early.currentSrc && !early.naturalWidth) early.remove(); // Before this script ran.
}

document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const root = document.documentElement;
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (root.dataset.theme === system) localStorage.removeItem("theme");
  else localStorage.theme = root.dataset.theme;
});

for (const input of document.querySelectorAll("[data-zone]")) {
  input.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}

for (const place of document.querySelectorAll("[data-load]")) {
  attempt(place, async () => {
    do fill(place, await (await request(place.dataset.load)).text());
    while (place.querySelector("[data-busy]") && (await pause(500), true));
  });
}

localiseTimes(document);
