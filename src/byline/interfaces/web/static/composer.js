// The box in which a message is written, with its attachments.

import { attempt } from "./requests.js";
import { offerRecording } from "./voice_note.js";

const LARGEST = 45 * 2 ** 20; // The API takes 64 MB, and Base64 adds a third.

/** `send` gets the message. What was typed stays until it has gone through, even over a reload.
 * So do the `settings` that it was typed under: a private draft must not come back as an ordinary one. */
export function compose(form, send, settings = []) {
  const { text } = form.elements;
  const picker = form.querySelector("#files");
  const button = form.querySelector(".send");
  const draft = `draft ${location.pathname}`;
  let files = [];

  function attach(chosen) {
    files = chosen;
    form.querySelector("#attached").replaceChildren(...files.map(chip));
    text.required = !files.some((file) => file.type.startsWith("audio/")); // A voice note can be all of a message.
  }

  function chip(file) {
    const remove = document.createElement("button");
    Object.assign(remove, { type: "button", textContent: "×", ariaLabel: `Remove ${file.name}` });
    remove.addEventListener("click", () => {
      attach(files.filter((other) => other !== file));
      text.focus();
    });
    const item = document.createElement("li");
    item.append(file.name, remove);
    return item;
  }

  function take(event, offered) {
    if (!offered.length) return;
    event.preventDefault();
    attach([...files, ...offered]);
  }

  const fields = [text, ...settings];
  const property = (field) => (field.type === "checkbox" ? "checked" : "value");
  const kept = JSON.parse(sessionStorage[draft] ?? "[]");
  const isRetyped = text.value && text.value !== kept[0]; // Before this ran. A browser may also put the text back itself.
  if (kept[0] && !isRetyped) fields.forEach((field, place) => (field[property(field)] = kept[place]));
  form.addEventListener("input", () => {
    sessionStorage[draft] = JSON.stringify(fields.map((field) => field[property(field)]));
  });
  addEventListener("beforeunload", (event) => {
    if (files.length && !button.disabled) event.preventDefault(); // Attachments cannot be kept.
  });
  text.addEventListener("keydown", (event) => {
    const hasKeyboard = matchMedia("(hover: hover)").matches || event.ctrlKey || event.metaKey;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    form.requestSubmit();
  });
  text.addEventListener("paste", (event) => {
    // A word processor offers a picture of the text beside the text.
    if (!event.clipboardData.getData("text/plain")) take(event, event.clipboardData.files);
  });
  form.querySelector("#attach").addEventListener("click", () => picker.click());
  picker.addEventListener("change", (event) => {
    take(event, picker.files);
    picker.value = "";
  });
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => take(event, event.dataTransfer.files));

  const finishRecording = offerRecording(form, (file) => attach([...files, file]));
  button.addEventListener("click", finishRecording);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    finishRecording();
    button.disabled = text.readOnly = true;
    await attempt(form, async () => {
      if (files.reduce((size, file) => size + file.size, 0) > LARGEST) {
        throw new Error("Attachments can be 45 MB at the most. Put larger files in the folder.");
      }
      const words = text.value.toWellFormed() || "(Voice note)"; // The API takes no message without words.
      await send({ text: words, attachments: await Promise.all(files.map(encoded)) });
      text.value = "";
      sessionStorage.removeItem(draft);
      attach([]);
    });
    button.disabled = text.readOnly = false;
  });
}

export { offerModels } from "./picker.js";

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").at(-1) });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}
