// A conversation's page: it takes pieces from the server, and sends the user's wishes to the API.

import { compose } from "./composer.js";
import { confirmed, morph } from "./dom.js";
import { api, attempt } from "./requests.js";

const scroller = document.getElementById("scroller");
const form = document.getElementById("composer");
const { session, workspace } = scroller.dataset;
const path = `/sessions/${session}`;
const byId = (id) => document.getElementById(id);

let source;

function follow() {
  source?.close();
  const opened = (source = new EventSource(`/c/${session}/live?from=${scroller.dataset.from}`));
  source.onopen = () => (byId("offline").hidden = true);
  source.onmessage = (event) => show(JSON.parse(event.data));
  source.onerror = () => {
    opened.close();
    setTimeout(() => {
      if (source !== opened) return;
      byId("offline").hidden = false;
      follow();
    }, 1000);
  };
}

function show({ from, pieces }) {
  const wasAtEnd = isAtEnd();
  const before = state();
  for (const html of pieces) {
    const template = document.createElement("template");
    template.innerHTML = html;
    const piece = template.content.firstElementChild;
    if (byId(piece.id)) morph(byId(piece.id), piece);
    else byId("thread").append(piece);
  }
  scroller.dataset.from = from;
  if (wasAtEnd) toEnd();

  const now = state();
  if (now.approval && now.approval !== before.approval) {
    // A question can appear under a pointer that was on its way to something else.
    const buttons = [...document.querySelectorAll("[data-approval]")];
    for (const button of buttons) button.disabled = true;
    setTimeout(() => buttons.forEach((button) => (button.disabled = false)), 500);
    byId("announcer").textContent = "Byline asks for your approval.";
  } else if (now.running !== before.running) {
    byId("announcer").textContent = now.running ? "The agent is at work." : "The turn has ended.";
  }
  byId("title").textContent = byId("dock").dataset.title;
  document.title = `${now.approval ? "Approve? " : ""}${byId("dock").dataset.title} · Byline`;
  rest();
}

function state() {
  return {
    running: byId("dock").dataset.running === "true",
    approval: document.querySelector("[data-approval]")?.dataset.approval,
  };
}

/** A browser allows six connections to a host, so an idle tab in the background gives up its own. */
function rest() {
  if (document.hidden && !state().running) {
    source?.close();
    source = null;
  } else if (!source) follow();
}

function isAtEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
}

function toEnd() {
  scroller.scrollTop = scroller.scrollHeight;
}

const actions = {
  stop: () => api("POST", `${path}/cancel`),
  resume: () => api("POST", `${path}/messages`, {}),
  end: ({ number }) => api("DELETE", `${path}/processes/${number}`),
  async answer({ approval, answer }) {
    await api("POST", `/approvals/${approval}`, { answer });
    form.elements.text.focus();
  },
  async undo() {
    const { restored, removed, not_covered } = await api("POST", "/undo", { workspace, dry_run: true });
    const changes = [
      ...restored.map((name) => `Restore ${name}`),
      ...removed.map((name) => `Remove ${name}`),
      ...not_covered.map((name) => `Leave ${name}, which undo does not cover`),
    ];
    if (!(await confirmed("Undo the last changes in this folder?", changes.join("\n"), "Undo"))) return;
    await api("POST", "/undo", { workspace });
    byId("undone")?.toggleAttribute("hidden", false);
  },
  async redo() {
    await api("POST", "/undo", { workspace, redo: true });
    byId("undone").hidden = true;
  },
  async delete() {
    const loss = "Its subagents, notes, snapshots and schedules go too. Its receipts and your files stay.";
    if (!(await confirmed("Delete this conversation for good?", loss, "Delete"))) return;
    await api("DELETE", path);
    location.assign("/");
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-do]");
  if (button) attempt(form ?? scroller, () => actions[button.dataset.do](button.dataset));
});

if (form) {
  const { model, private: privacy } = form.elements;
  let chosen = model.value;
  compose(form, async (message) => {
    await api("POST", `${path}/messages`, message);
    byId("undone").hidden = true;
    toEnd();
  });
  model.addEventListener("change", async () => {
    await attempt(form, async () => {
      await api("POST", `${path}/model`, { model: model.value || null });
      chosen = model.value;
    });
    model.value = chosen;
  });
  privacy.addEventListener("click", async (event) => {
    event.preventDefault(); // It shows as on only once it is.
    const terms = "It can then read private files, but use only first-party models, with no network. This cannot be undone.";
    if (!(await confirmed("Make this conversation private?", terms, "Make it private"))) return;
    await attempt(form, async () => {
      await api("POST", `${path}/private`);
      location.reload();
    });
  });
}

if (!location.hash) {
  toEnd();
  addEventListener("load", toEnd); // Pictures have taken up room by then.
}
// A question, a growing message or a phone's keyboard takes room from the conversation.
let height = scroller.clientHeight;
new ResizeObserver(() => {
  scroller.scrollTop += Math.max(height - scroller.clientHeight, 0);
  height = scroller.clientHeight;
}).observe(scroller);

if (scroller.dataset.from) {
  document.addEventListener("visibilitychange", rest);
  rest();
}
