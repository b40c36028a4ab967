// A connector's form. The server checks the answers, and words what is wrong with them.

export function answersIn(form) {
  const answers = [];
  for (const field of form.querySelectorAll("[data-field]")) {
    const { field: name, type } = field.dataset;
    if (type === "array") {
      const chosen = [...field.querySelectorAll(":checked")].map((box) => box.value);
      if (chosen.length || "required" in field.dataset) answers.push([name, chosen]);
    } else if (field.value !== "") answers.push([name, typed(field.value, type)]);
  }
  return Object.fromEntries(answers);
}

function typed(text, type) {
  if (type === "boolean") return text === "true";
  return type !== "string" && text.trim() && Number.isFinite(Number(text)) ? Number(text) : text;
}
