// A page shows before its modules have run. What the user does meanwhile is kept, and done once they have.
// Not a module, so that it runs before the first paint.

{
  const loading = new AbortController();
  const edits = new Map(); // Each field's last, in order.
  let lastPress; // Only one, since each may open a dialog or leave the page.

  const whileLoading = (type, listener) => addEventListener(type, listener, { capture: true, signal: loading.signal });

  function hold(event, press) {
    event.preventDefault();
    event.stopImmediatePropagation();
    lastPress = press;
  }

  function note({ target, type }) {
    edits.delete(target);
    edits.set(target, { type, value: target.value, checked: target.checked });
  }

  function redo({ type, value, checked }, field) {
    // A module may have set the field as it started.
    if (field.value !== value) field.value = value;
    if (field.checked !== checked) field.checked = checked;
    for (const name of new Set(["input", type])) field.dispatchEvent(new Event(name, { bubbles: true }));
  }

  whileLoading("click", (event) => {
    const button = event.target.closest("button:not([popovertarget])");
    if (button) hold(event, () => button.click());
  });
  whileLoading("submit", (event) => hold(event, () => event.target.requestSubmit()));
  for (const type of ["input", "change"]) whileLoading(type, note);

  document.addEventListener("DOMContentLoaded", () => {
    loading.abort();
    edits.forEach(redo);
    if (!document.querySelector("#confirm[open]")) lastPress?.(); // It may depend on an edit that awaits a yes.
  });

  // Even if the modules never arrive, a form that asks first is not sent unasked.
  addEventListener("submit", (event) => event.target.dataset.confirm && event.preventDefault());
}
