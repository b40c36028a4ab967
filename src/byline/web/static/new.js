// Starting a conversation.

import { compose } from "./composer.js";
import { api, request } from "./requests.js";

const form = document.getElementById("composer");
const { model, workspace, private: privacy } = form.elements;

privacy.addEventListener("change", () => {
  const option = model.options[0];
  option.textContent = `${option.dataset[privacy.checked ? "private" : "ordinary"]} (default)`;
});

compose(form, async (message) => {
  const body = new URLSearchParams({ workspace: workspace.value });
  const folder = await (await request("/workspace", { method: "POST", body })).json();
  const { id } = await api("POST", "/sessions", {
    workspace: folder,
    model: model.value || null,
    private: privacy.checked,
  });
  try {
    await api("POST", `/sessions/${id}/messages`, message);
  } catch (error) {
    await api("DELETE", `/sessions/${id}`);
    throw error;
  }
  location.assign(`/c/${id}`);
});
