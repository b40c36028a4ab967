// The list of changed files under each turn.

import { morph } from "./dom.js";
import { request } from "./requests.js";

let latest = 0;

/** Fetches the lists for the turns that end at item `from` or later, and puts them in place. */
export async function showChanges(session, from, to) {
  const asked = ++latest;
  const pieces = await (await request(`/c/${session}/changes?from=${from}&to=${to ?? ""}`)).json();
  if (asked !== latest) return;
  for (const html of pieces) {
    const template = document.createElement("template");
    template.innerHTML = html;
    const piece = template.content.firstElementChild;
    const shown = document.getElementById(piece.id);
    const place = document.getElementById(piece.dataset.after);
    if (shown) morph(shown, piece);
    if (place && place.nextElementSibling?.id !== piece.id) place.after(shown ?? piece);
  }
}
