// Starting a conversation.

import { compose } from "./composer.js";
import { followPrivacy } from "./picker.js";
import { api, attempt } from "./requests.js";
import { chosenFolder } from "./workspace.js";

const form = document.getElementById("composer");
const { model, mode, workspace, private: privacy } = form.elements;

async function create() {
  const folder = await chosenFolder(workspace.value);
  const { id } = await api("POST", "/sessions", {
    workspace: folder,
    model: model.value || null,
    mode: mode.value,
    private: privacy.checked,
  });
  return id;
}

async function start(message) {
  const id = await create();
  try {
    await api("POST", `/sessions/${id}/messages`, message);
  } catch (error) {
    await api("DELETE", `/sessions/${id}`);
    throw error;
  }
  location.assign(`/c/${id}`);
}

const callButton = document.getElementById("start-call");
callButton.addEventListener("click", async () => {
  callButton.disabled = true;
  await attempt(form, async () => {
    // Not in the address, or a link could turn the microphone on.
    sessionStorage.call = await create();
    location.assign(`/c/${sessionStorage.call}`);
  });
  callButton.disabled = false;
});

compose(form, start, [model, workspace, privacy, mode]);
followPrivacy(model); // A draft may have come back.
