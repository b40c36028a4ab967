// Thumbs, scores and preferences, wherever a receipt is shown.

import { fill } from "./dom.js";
import { api, attempt, request } from "./requests.js";

async function give(control, given) {
  await attempt(control.closest("section, article"), async () => {
    if ("score" in given && !control.validity.valid) {
      throw new Error("A score is a number from 0, the worst, to 1, the best. For 80 out of 100, give 0.8.");
    }
    await api("POST", "/feedback", given);
    if (!given.over) {
      for (const thumb of document.querySelectorAll(`[data-rates="${given.receipt}"][data-thumb]`)) {
        thumb.ariaPressed = String(thumb.dataset.thumb === given.thumb);
      }
    }
    const receipt = control.closest(".receipt");
    if (!receipt) return;
    const label = control.getAttribute("aria-label");
    const holder = receipt.parentElement;
    fill(holder, await (await request(`/receipts/${receipt.dataset.id}?bare`)).text());
    [...holder.querySelectorAll("[aria-label]")].find((it) => it.ariaLabel === label)?.focus();
  });
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-rates]");
  if (!button) return;
  const { rates: receipt, thumb, over } = button.dataset;
  if (thumb) give(button, { receipt, thumb: button.ariaPressed === "true" ? "none" : thumb });
  else give(button, over ? { receipt, over } : { receipt, clear: true });
});

document.addEventListener("submit", (event) => {
  const { rates: receipt } = event.target.dataset;
  if (!receipt) return;
  event.preventDefault();
  const { score, over } = event.target.elements;
  give(score ?? over, score ? { receipt, score: score.valueAsNumber } : { receipt, over: over.value.trim() });
});
