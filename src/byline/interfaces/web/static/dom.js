// Small helpers for the page. All HTML comes from the server's templates, which escape it.

const moment = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const longAgo = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = (date.getFullYear() === new Date().getFullYear() ? moment : longAgo).format(date);
  }
}

/** The first element of some HTML. */
export function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}

const shown = new WeakMap();

/** Leaves `element` alone if nothing has changed, so that it keeps the focus. */
export function fill(element, html) {
  if (shown.get(element) === html) return;
  shown.set(element, html);
  element.innerHTML = html;
  localiseTimes(element);
}

/** Makes `old` like `fresh`, keeping what is unfolded, scrolled, selected or in focus. */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  // A button is never reused, or a click or a key meant for one question could answer the next.
  // Nor is what has another key, or what was typed for one would go to the next.
  if (old.nodeName !== fresh.nodeName || !(old instanceof Element) || old.matches("button") || old.dataset.key !== fresh.dataset.key) {
    return old.replaceWith(fresh);
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const before = [...old.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((node, place) => (before[place] ? morph(before[place], node) : old.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

export function confirmed(question, consequence, verb) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("p").textContent = consequence;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}
