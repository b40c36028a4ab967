// A page shows before its modules have run. What the user does meanwhile is kept, and done once they have.
// Not a module, so that it runs before the first paint.

{
  const loading = new AbortController();
  const edits = [];
  let lastPress; // Only one, since each may open a dialog or leave the page.

  const whileLoading = (type, listener) => addEventListener(type, listener, { capture: true, signal: loading.signal });

  function hold(event, press) {
    event.preventDefault();
    event.stopImmediatePropagation();
    lastPress = press;
  }

  whileLoading("click", (event) => {
    const button = event.target.closest("button:not([popovertarget])");
    if (button) hold(event, () => button.click());
  });
  whileLoading("submit", (event) => hold(event, () => event.target.requestSubmit()));
  for (const type of ["input", "change"]) whileLoading(type, (event) => edits.push(event));

  document.addEventListener("DOMContentLoaded", () => {
    loading.abort();
    for (const { target, type } of edits) target.dispatchEvent(new Event(type, { bubbles: true }));
    lastPress?.();
  });

  // Even if the modules never arrive, a form that asks first is not sent unasked.
  addEventListener("submit", (event) => event.target.dataset.confirm && event.preventDefault());
}
