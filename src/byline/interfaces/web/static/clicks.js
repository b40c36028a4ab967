// A double click does a thing once, on every page. Its second half may land on whatever the first has
// brought up, such as a dialog's button or the next question, so it is dropped wherever it lands.

const CONTROLS = "button, a[href], summary, [type=checkbox], [type=submit], .switch";
const REPEATABLE = "[data-step], [data-act=zoom]";
const INTERVAL = 500;
const FINGER = 30;

let lastTap;
let timer;

/** Safari does not count taps in `detail`. */
function isSecondTap(event) {
  if (!event.isTrusted || !event.detail || !matchMedia("(hover: none)").matches) return false;
  const { timeStamp, clientX, clientY } = event;
  if (lastTap?.timeStamp === timeStamp) return false; // A label hands its click on to its field.
  const before = lastTap;
  lastTap = { timeStamp, clientX, clientY };
  return before && timeStamp - before.timeStamp < INTERVAL / 2 && Math.hypot(clientX - before.clientX, clientY - before.clientY) < FINGER;
}

/** A click beside a dialog closes it, and no handler can prevent that. */
function holdDialogsOpen() {
  const set = (selector, value) => document.querySelectorAll(selector).forEach((it) => it.setAttribute("closedby", value));
  set("dialog[closedby=any]:not([open])", "closerequest");
  clearTimeout(timer);
  timer = setTimeout(() => set("dialog[closedby=closerequest]", "any"), INTERVAL);
}

addEventListener("click", (event) => {
  const control = event.target.closest?.(CONTROLS);
  if (!control || control.matches(REPEATABLE)) return;
  if (event.detail > 1 || isSecondTap(event)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else holdDialogsOpen();
}, true);
