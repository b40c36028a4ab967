// Asking the server, and showing what it refuses.

export async function request(path, options = {}) {
  const response = await fetch(path, { ...options, headers: { accept: "application/json" } }).catch(() => {
    throw new Error("Byline cannot be reached. Is it still running, and is this device online?");
  });
  if (response.ok) return response;
  const said = await response.json().catch(() => ({ error: "Byline met a fault of its own." }));
  throw Object.assign(new Error(said.error), { status: response.status, question: said.question });
}

export async function api(method, path, body) {
  const response = await request(`/api${path}`, { method, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

/** Runs `work`, and puts its failure into words at the start of `place`. */
export async function attempt(place, work) {
  document.querySelector(".failure")?.remove();
  try {
    return await work();
  } catch (error) {
    const note = document.createElement("p");
    Object.assign(note, { className: "note bad lines failure", role: "alert", textContent: error.message });
    place.prepend(note);
    note.scrollIntoView({ block: "nearest" });
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
