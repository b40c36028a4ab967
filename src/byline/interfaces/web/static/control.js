// Control's forms: where a key will go, and the order of a route's models.

function sayWhereTheKeyGoes(form) {
  const note = form.querySelector(".destination");
  const chosen = form.querySelector("[data-places]")?.selectedOptions[0]?.dataset;
  const address = form.elements.base_url?.value.trim();
  const typed = /^https?:\/\//i.test(address) && URL.canParse(address) ? new URL(address) : null;
  note.querySelector("[data-host]").textContent = chosen?.host ?? typed?.origin ?? "the address above";
  if (chosen) note.querySelector("[data-file]").textContent = chosen.file;
  note.querySelector("[data-replaces]").hidden = !chosen?.stored;
  const host = chosen ? new URL(chosen.host) : typed;
  note.querySelector("[data-plain]").hidden = host?.protocol !== "http:" || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(host.hostname);
}

for (const { form } of document.querySelectorAll("form:has(.destination) [name=key]")) {
  for (const type of ["input", "change"]) form.addEventListener(type, () => sayWhereTheKeyGoes(form));
  sayWhereTheKeyGoes(form);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-row]");
  if (!button) return;
  const rows = [...button.closest("ol").children];
  const inputs = rows.map((row) => [...row.querySelectorAll("input")]);
  const values = inputs.map((row) => row.map((it) => it.value));
  const place = rows.indexOf(button.closest("li"));
  const [moved] = values.splice(place, 1);
  if (button.dataset.row === "up") values.splice(Math.max(place - 1, 0), 0, moved);
  inputs.forEach((row, n) => row.forEach((input, column) => (input.value = values[n]?.[column] ?? "")));
  inputs[place][0].dispatchEvent(new Event("input", { bubbles: true }));
});
