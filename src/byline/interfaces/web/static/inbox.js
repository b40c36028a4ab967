// The Inbox page: it loads its items again whenever they change, and answers questions.

import { localiseTimes, morph, parsed } from "./dom.js";
import { answersIn } from "./question.js";
import { api, attempt, request } from "./requests.js";
import { onStatus } from "./stream.js";

const inbox = document.getElementById("inbox");
let version;
let loads = 0;

async function refresh() {
  const load = ++loads;
  const query = new URLSearchParams(location.search);
  query.set("bare", "yes");
  const fresh = parsed(await (await request(`/inbox?${query}`)).text());
  if (load !== loads) return;
  localiseTimes(fresh);
  const places = questionPlaces();
  // Whatever is still there stays the same element, and keeps what was typed in it.
  for (const old of [...inbox.children]) if (!fresh.querySelector(`#${old.id}`)) old.remove();
  [...fresh.children].forEach((part, place) => {
    if (inbox.children[place]?.id === part.id) morph(inbox.children[place], part);
    else inbox.insertBefore(part, inbox.children[place] ?? null);
  });
  // A question can appear or move under a pointer that was on its way to something else.
  for (const [button, top] of questionPlaces()) {
    if (places.get(button) === top) continue;
    button.disabled = true;
    setTimeout(() => (button.disabled = false), 500);
  }
}

function questionPlaces() {
  return new Map([...inbox.querySelectorAll("[data-approval]")].map((it) => [it, it.getBoundingClientRect().top]));
}

const actions = {
  read: ({ item }) => api("POST", "/inbox/read", { ids: [Number(item)] }),
  readAll: ({ item }) => api("POST", "/inbox/read", { up_to: Number(item) }),
  answer({ approval, answer }) {
    const question = answer === "no" ? null : document.getElementById(`question-${approval}`);
    return api("POST", `/approvals/${approval}`, { answer, values: question ? answersIn(question) : undefined });
  },
};

inbox.addEventListener("click", async ({ target }) => {
  const button = target.closest("button[data-do]");
  if (!button) return;
  button.disabled = true;
  await attempt(button.closest(".approval")?.querySelector(".problem") ?? inbox.previousElementSibling, async () => {
    await actions[button.dataset.do](button.dataset);
    await refresh();
    if (!button.isConnected) document.getElementById("main").focus({ preventScroll: true });
  });
  button.disabled = false;
});

// Enter in a connector's form must not load another page.
inbox.addEventListener("submit", (event) => {
  event.preventDefault();
  event.target.closest(".approval").querySelector("[data-answer=once]").click();
});

onStatus(({ unread, latest, questions }) => {
  const now = JSON.stringify([unread, latest, questions]);
  if (now !== version) refresh().then(() => (version = now), () => {}); // The next change tries again.
});
