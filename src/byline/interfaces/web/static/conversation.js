// A conversation's page: it takes pieces from the server, and sends the user's wishes to the API.

import { offerCall } from "./call_controls.js";
import { showChanges } from "./changes.js";
import { compose, offerModels } from "./composer.js";
import { confirmed, morph, parsed } from "./dom.js";
import { answersIn } from "./question.js";
import { api, attempt } from "./requests.js";
import { makeRoom, showScreens, takeOver } from "./screens.js";
import { followConversation } from "./stream.js";
import { undoControls } from "./undo.js";
import { setTitle } from "./unread.js";

const scroller = document.getElementById("scroller");
const form = document.getElementById("composer");
const { session, workspace } = scroller.dataset;
const path = `/sessions/${session}`;
const byId = (id) => document.getElementById(id);

let isFirst = true;

/** The changed files of each turn on the page. A failure leaves those that are shown. */
async function refreshChanges() {
  if ("subagent" in scroller.dataset) return;
  const wasAtEnd = isAtEnd();
  await showChanges(session, scroller.dataset.first, scroller.dataset.end).catch(() => {});
  if (wasAtEnd && !location.hash) toEnd();
}

function follow() {
  followConversation({ session, from: () => scroller.dataset.from, show, trouble: showTrouble });
}

function showTrouble(trouble) {
  byId("offline").hidden = !trouble;
  byId("offline").textContent = typeof trouble === "string" ? trouble : "The connection is lost. Trying again…";
}

function show({ from, pieces }) {
  const wasAtEnd = isAtEnd();
  const before = state();
  let hasGrown = false;
  for (const html of pieces) {
    const piece = parsed(html);
    if (byId(piece.id)) morph(byId(piece.id), piece);
    else {
      byId("thread").append(piece);
      hasGrown = true;
    }
  }
  scroller.dataset.from = from;
  showScreens(session, byId("dock").dataset.screens.split(" ").filter(Boolean), toEnd);
  if (wasAtEnd) toEnd();

  const now = state();
  // A turn has ended, or a note tells of an undo.
  if (!now.running && (before.running || hasGrown)) refreshChanges();
  if (!now.running && (before.running || isFirst)) makeRoom(); // For the answer.
  isFirst = false;
  if (now.approval && now.approval !== before.approval) {
    // A question can appear under a pointer that was on its way to something else.
    const buttons = [...document.querySelectorAll("[data-approval]")];
    for (const button of buttons) button.disabled = true;
    setTimeout(() => buttons.forEach((button) => (button.disabled = false)), 500);
    document.querySelector(".foot").scrollTop = 0; // A long one is read from its start.
    byId("announcer").textContent = "Byline asks for your approval.";
  } else if (now.running !== before.running) {
    byId("announcer").textContent = now.running ? "The agent is at work." : "The turn has ended.";
  }
  byId("title").textContent = byId("dock").dataset.title;
  setTitle(`${byId("dock").dataset.title} · Byline`);
  if (form) showChoices();
}

/** Another tab or the terminal may have changed them. */
function showChoices() {
  const { model, mode, private: privacy } = form.elements;
  const { dataset } = byId("dock");
  privacy.checked = privacy.disabled = dataset.private === "true";
  offerModels(model, privacy.checked);
  if (![...model.options].some((option) => option.value === dataset.model)) model.add(new Option(dataset.model));
  model.value = dataset.model;
  mode.value = dataset.mode;
}

function state() {
  return {
    running: byId("dock").dataset.running === "true",
    approval: document.querySelector("[data-approval]")?.dataset.approval,
  };
}

function isAtEnd(but = 0) {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80 + but;
}

function toEnd() {
  scroller.scrollTop = scroller.scrollHeight;
}

const actions = {
  stop: () => api("POST", `${path}/cancel`),
  resume: () => api("POST", `${path}/messages`, {}),
  end: ({ number }) => api("DELETE", `${path}/processes/${number}`),
  rename() {
    const { title } = byId("rename-form").elements;
    title.value = byId("title").textContent;
    byId("rename").showModal();
    title.select();
  },
  async withdraw({ message }) {
    const words = document.querySelector(`.queued[data-key="${message}"] .lines`).textContent;
    await api("DELETE", `${path}/queue/${message}`);
    if (!form || form.elements.text.value) return;
    form.elements.text.value = words; // To be put right and sent again.
    form.dispatchEvent(new Event("input"));
  },
  takeOver: ({ surface }) => takeOver(surface),
  async answer({ approval, answer }) {
    const question = answer === "no" ? null : byId(`question-${approval}`);
    await api("POST", `/approvals/${approval}`, { answer, values: question ? answersIn(question) : undefined });
  },
  // While the model is being told of an undo, the conversation looks as if it were at work.
  ...undoControls(session, workspace, () => {
    if (scroller.dataset.from) follow();
    return refreshChanges();
  }),
  async delete() {
    const loss = "Its subagents, notes, snapshots and schedules go too. Its receipts and your files stay.";
    if (!(await confirmed("Delete this conversation for good?", loss, "Delete"))) return;
    await api("DELETE", path);
    location.assign("/");
  },
};

const underWay = new Set();

document.addEventListener("click", async (event) => {
  const button = event.target.closest("button[data-do]");
  const wish = button && JSON.stringify(button.dataset);
  if (!button || underWay.has(wish)) return;
  underWay.add(wish);
  const willVanish = button.closest(".foot") && button.dataset.do !== "takeOver";
  const problem = button.closest(".approval")?.querySelector(".problem");
  await attempt(problem ?? form ?? scroller, () => actions[button.dataset.do](button.dataset));
  underWay.delete(wish);
  if (problem?.firstChild) return;
  // On a touch screen, that would bring up the keyboard.
  if (willVanish && matchMedia("(hover: hover)").matches) form?.elements.text.focus();
});

// Enter in a connector's form must not load another page.
byId("dock")?.addEventListener("submit", (event) => {
  event.preventDefault();
  event.target.closest(".approval").querySelector("[data-answer=once]").click();
});

if (form) {
  const { model, mode, private: privacy } = form.elements;
  const choosing = new Set(); // A message must not overtake the model or the mode that was chosen for it.
  showChoices();
  offerCall(session);
  compose(form, async (message) => {
    await Promise.all(choosing);
    await api("POST", `${path}/messages`, message);
    byId("undone").hidden = true;
    toEnd();
  });
  for (const picker of [model, mode]) {
    picker.addEventListener("change", async () => {
      const { name, value } = picker;
      const chosen = api("POST", `${path}/${name}`, { [name]: value || null });
      choosing.add(chosen);
      await attempt(form, async () => {
        await chosen.finally(() => choosing.delete(chosen));
        byId("dock").dataset[name] = value;
      });
      showChoices();
    });
  }
  privacy.addEventListener("change", async () => {
    if (!privacy.checked) return;
    privacy.checked = false; // It shows as on only once it is.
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
// A picture in an answer takes up its room only once it has come.
scroller.addEventListener("load", ({ target }) => {
  if (target.matches(".prose img") && !location.hash && isAtEnd(target.height)) toEnd();
}, true);
refreshChanges();
// A question, a growing message or a phone's keyboard takes room from the conversation.
let height = scroller.clientHeight;
new ResizeObserver(() => {
  scroller.scrollTop += Math.max(height - scroller.clientHeight, 0);
  height = scroller.clientHeight;
}).observe(scroller);

if (scroller.dataset.from) follow();
