// The model picker. While Private is on, it offers only what a private conversation may use.

import { request } from "./requests.js";

export function offerModels(picker, isPrivate) {
  const standard = picker.options[0];
  picker.toggleAttribute("data-is-private", isPrivate);
  standard.textContent = `${standard.dataset[isPrivate ? "private" : "ordinary"]} (default)`;
  for (const option of picker.querySelectorAll("[data-third-party]")) option.hidden = option.disabled = isPrivate;
  for (const group of picker.querySelectorAll("optgroup")) group.hidden = !group.querySelector("option:not([hidden])");
}

/** For a form that has not been sent yet, where the choice can be changed without telling the server. */
export function followPrivacy(picker) {
  offerModels(picker, picker.form.elements.private.checked);
  if (picker.selectedOptions[0]?.disabled === false) return;
  const usable = [...picker.options].filter((it) => !it.disabled);
  // A server of the user's own is ready, whereas the embedded model may have to be downloaded.
  (usable.find((it) => !it.value.startsWith("local/")) ?? usable[0]).selected = true;
}

async function fillFromLane(picker, group) {
  const body = new URLSearchParams({ lane: group.dataset.ask });
  const { models } = await request("/picker/models", { method: "POST", body }).then((it) => it.json(), () => ({ models: [] }));
  for (const { name, first_party } of models) {
    group.appendChild(new Option(name)).toggleAttribute("data-third-party", !first_party);
  }
  if (!models.length) group.appendChild(new Option("It lists no models: add one in Control", "-")).disabled = true;
  offerModels(picker, picker.hasAttribute("data-is-private"));
}

for (const picker of document.querySelectorAll("[data-picker]")) {
  for (const group of picker.querySelectorAll("[data-ask]")) fillFromLane(picker, group);
  if (picker.hasAttribute("data-follows")) {
    picker.form.elements.private.addEventListener("change", () => followPrivacy(picker));
    followPrivacy(picker);
  }
}
