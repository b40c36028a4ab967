// The form for a new schedule shows only the fields that its way of repeating needs.

import { attempt, request } from "./requests.js";
import { chosenFolder } from "./workspace.js";

const form = document.getElementById("new-schedule");

function showFields() {
  for (const part of form.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").includes(form.elements.repeat.value);
    for (const field of part.querySelectorAll("input, select")) field.disabled = part.hidden;
  }
}

form.elements.repeat.addEventListener("change", showFields);
showFields();

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = true;
  await attempt(form, async () => {
    const body = new URLSearchParams(new FormData(form));
    body.set("workspace", await chosenFolder(body.get("workspace")));
    await request("/control/schedules", { method: "POST", body });
    form.reset();
    location.reload();
  });
  button.disabled = false;
});
