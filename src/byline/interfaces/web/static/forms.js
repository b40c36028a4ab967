// Posting a form: the server's questions about it, and what was typed in the page's other forms.

import { confirmed } from "./dom.js";
import { request } from "./requests.js";

const KEPT = `typing ${location.pathname}`;
const VERSIONS = ["seen", "version"]; // They go with the typing, or a stale form would pass for a fresh one.

/** The reply, or null if the server had a question and the user said no. */
export async function post(form) {
  const body = new URLSearchParams(new FormData(form));
  for (;;) {
    try {
      const response = await request(form.getAttribute("action"), { method: "POST", body });
      if (response.redirected) addEventListener("pagehide", () => keepTyping(form), { once: true });
      return response;
    } catch (error) {
      if (!error.question) throw error;
      const { heading, detail, verb, token } = error.question;
      if (!(await confirmed(heading, detail, verb))) return null;
      body.set("agreed", `${body.get("agreed") ?? ""} ${token}`);
    }
  }
}

const forms = () => [...document.querySelectorAll("main form[method=post]")];
const isBox = (field) => ["checkbox", "radio"].includes(field.type);
const isFixed = (field) => field.type === "hidden" && !VERSIONS.includes(field.name);
const fields = (form) => [...form.elements].filter((it) => it.name && !isFixed(it) && !["password", "file", "submit"].includes(it.type));
const nameOf = (field) => (isBox(field) ? `${field.name}=${field.value}` : field.name);
const identity = (form) => [form.getAttribute("action"), ...[...form.elements].filter(isFixed).map((it) => it.value)].join(" ");

const typedIn = new WeakSet();
document.addEventListener("input", ({ target }) => target.form && typedIn.add(target.form));

function keepTyping(sent) {
  const values = (form) => Object.fromEntries(fields(form).map((it) => [nameOf(it), isBox(it) ? it.checked : it.value]));
  const others = forms().filter((it) => it !== sent && typedIn.has(it));
  sessionStorage[KEPT] = JSON.stringify(Object.fromEntries(others.map((it) => [identity(it), values(it)])));
}

const kept = JSON.parse(sessionStorage[KEPT] ?? "{}");
sessionStorage.removeItem(KEPT);
for (const form of forms()) {
  const values = kept[identity(form)];
  if (!values) continue;
  for (const field of fields(form)) {
    if (nameOf(field) in values) field[isBox(field) ? "checked" : "value"] = values[nameOf(field)];
  }
  form.closest("details")?.setAttribute("open", "");
  form.dispatchEvent(new Event("change", { bubbles: true }));
  typedIn.add(form);
}
