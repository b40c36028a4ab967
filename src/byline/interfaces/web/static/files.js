// A folder's page: filtering its names, and uploading what is picked or dropped.

import { attempt, request } from "./requests.js";

const picker = document.getElementById("chosen");
const filter = document.getElementById("filter");
const panel = document.getElementById("uploads");
const [status, stop, progress, failures] = ["p", "button", "progress", "ul"].map((it) => panel.querySelector(it));
const counted = (count) => `${count.toLocaleString()} file${count === 1 ? "" : "s"}`;
let latest, typing, stopper;
let queue = Promise.resolve();

async function list() {
  const asked = (latest = request(location.href).then((response) => response.text()));
  const page = new DOMParser().parseFromString(await asked, "text/html");
  if (asked !== latest) return;
  document.getElementById("names").replaceWith(page.getElementById("names"));
  filter.hidden &&= page.getElementById("filter").hidden;
}

function applyFilter() {
  // The path stays as it is spelt, since it need not be UTF-8.
  const path = location.search.match(/[?&](path=[^&]*)/)?.[1];
  const wanted = filter.elements.q.value && `q=${encodeURIComponent(filter.elements.q.value)}`;
  history.replaceState(null, "", `?${[path, wanted].filter(Boolean).join("&")}`);
  attempt(filter, list);
}

function askAbout(taken) {
  const dialog = document.getElementById("taken");
  dialog.querySelector("h2").textContent = taken.length === 1 ? "That name is in use" : `${taken.length} names are in use`;
  dialog.querySelector("p").textContent = `${taken.join("\n")}\n\nA file that you replace cannot be brought back.`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** fetch cannot tell how much has been sent. */
function send({ name, file }, ifTaken, sent) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("PUT", `${picker.dataset.to}&${new URLSearchParams({ name, if_taken: ifTaken })}`);
    sending.setRequestHeader("accept", "application/json");
    sending.responseType = "json";
    sending.upload.onprogress = (event) => sent(event.loaded);
    sending.onload = () => (sending.status === 201 ? resolve() : reject(new Error(sending.response?.error ?? "It was refused.")));
    sending.onerror = () => reject(new Error("It could not be read, or the connection was lost."));
    sending.onabort = () => reject(new Error("You stopped it."));
    stopper.signal.onabort = () => sending.abort();
    sending.send(file);
  });
}

async function upload(files) {
  if (!files.length) return;
  const body = JSON.stringify(files.map((it) => it.name));
  const taken = new Set(await (await request(picker.dataset.to.replace("?", "/taken?"), { method: "POST", body })).json());
  const choice = taken.size ? await askAbout([...taken]) : "skip";
  if (!choice) return;
  const wanted = files.filter((it) => choice !== "skip" || !taken.has(it.name));
  let [bytes, done] = [0, 0];
  stopper = new AbortController();
  panel.hidden = stop.hidden = progress.hidden = false;
  progress.max = wanted.reduce((sum, it) => sum + it.file.size, 1);
  failures.replaceChildren();
  for (const [place, it] of wanted.entries()) {
    if (stopper.signal.aborted) break;
    status.textContent = `Uploading ${it.name} (${place + 1} of ${wanted.length})`;
    try {
      // A phone may call each of several photos image.jpg.
      const isRepeat = wanted.findIndex((other) => other.name === it.name) < place;
      await send(it, isRepeat ? "rename" : taken.has(it.name) ? choice : "refuse", (sent) => (progress.value = bytes + sent));
      done += 1;
    } catch (error) {
      failures.append(Object.assign(document.createElement("li"), { textContent: `${it.name}: ${error.message}` }));
    }
    bytes += it.file.size;
  }
  stopper = null;
  stop.hidden = progress.hidden = true;
  status.textContent = done === files.length ? `Uploaded ${counted(done)}.` : `Uploaded ${done} of ${counted(files.length)}.`;
  await list();
}

async function filesIn(entry) {
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const inner of batch) found.push(await filesIn(inner));
  }
  return found.flat();
}

const named = (file) => ({ name: file.name, file });
const enqueue = (files) => (queue = queue.then(() => attempt(panel.parentElement, async () => upload(await files))));

filter.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilter, 200);
});
filter.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilter();
});
document.getElementById("choose").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  enqueue([...picker.files].map(named));
  picker.value = "";
});
stop.addEventListener("click", () => stopper?.abort());
addEventListener("beforeunload", (event) => stopper && event.preventDefault());

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  const items = [...event.dataTransfer.items].filter((it) => it.kind === "file");
  if (!items.length) return;
  event.preventDefault();
  const found = items.map((it) => (it.webkitGetAsEntry()?.isDirectory ? filesIn(it.webkitGetAsEntry()) : [named(it.getAsFile())]));
  enqueue(Promise.all(found).then((lists) => lists.flat()));
});
