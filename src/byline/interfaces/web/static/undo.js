// A conversation's undo, redo and revert buttons, and the note that says what they did.

import { confirmed } from "./dom.js";
import { api } from "./requests.js";

const MOST_IN_A_NOTE = 4;

/** Returns the actions of the buttons. `onDone` is called after each undo or redo. */
export function undoControls(session, workspace, onDone) {
  const redoButton = document.getElementById("redo");
  const note = document.getElementById("undone");
  const post = (wish) => api("POST", "/undo", { workspace, ...wish });
  let last; // The latest wish, which "Replace them too" repeats with force.

  async function showRedos() {
    const { redos } = await post({ count_only: true });
    redoButton.hidden = !redos;
    redoButton.title = redos > 1 ? `Redo (${redos} steps are left)` : "Redo";
  }

  /** This conversation's own changes come first. Another's are offered only if it has none. */
  async function choose(redo) {
    const planned = await post({ redo, dry_run: true });
    if (planned.sessions.includes(session)) return { wish: { redo }, planned };
    try {
      return { wish: { redo, session }, planned: await post({ redo, session, dry_run: true }) };
    } catch (error) {
      if (error.status !== 409) throw error;
      const { title } = await api("GET", `/sessions/${planned.sessions[0]}`);
      return { wish: { redo }, planned, warning: `These were made in another conversation, “${title}”.\n` };
    }
  }

  async function carryOut(wish, planned) {
    const done = await post({ ...wish, only_if: planned.plan });
    last = wish;
    await onDone();
    await showRedos();
    if (note) showOutcome(note, done, wish.redo);
  }

  /** One file of one turn. It asks only if someone else's work is at stake. */
  async function revertFile({ path, turn }, redo) {
    const wish = { session, turn: Number(turn), paths: [path], redo };
    let planned = await post({ ...wish, dry_run: true });
    if (planned.conflicts.length || planned.unsure.length || planned.assumed.length) {
      wish.force = true;
      planned = await post({ ...wish, dry_run: true });
      const stake = `${path} may hold changes that this turn did not make. They would be replaced too, and kept for ${redo ? "undo" : "redo"}.`;
      if (!(await confirmed("Replace the other changes too?", stake, "Replace"))) return;
    }
    await carryOut(wish, planned);
    const buttons = document.querySelectorAll(`#changes-${turn} button`);
    [...buttons].find((button) => button.dataset.path === path)?.focus();
  }

  if (redoButton) {
    // Another tab or the terminal may have undone something. A moved workspace has nothing to redo.
    const refresh = () => document.hidden || showRedos().catch(() => (redoButton.hidden = true));
    document.addEventListener("visibilitychange", refresh);
    refresh();
  }

  return {
    revert: (file) => revertFile(file, false),
    unrevert: (file) => revertFile(file, true),
    async undo() {
      const { wish, planned, warning } = await choose(false);
      if (await confirmed("Undo the agent’s last changes?", describe(planned, warning), "Undo")) await carryOut(wish, planned);
    },
    async redo() {
      const { wish, planned, warning } = await choose(true);
      const isPlain = !warning && !planned.conflicts.length;
      if (isPlain || (await confirmed("Bring back what was undone?", describe(planned, warning), "Bring back"))) await carryOut(wish, planned);
    },
    async force() {
      const wish = { ...last, force: true };
      const planned = await post({ ...wish, dry_run: true });
      const warning = `Their present contents are kept for ${wish.redo ? "undo" : "redo"}.\n`;
      if (await confirmed("Replace these files too?", describe(planned, warning), "Replace")) await carryOut(wish, planned);
    },
  };
}

function describe(planned, warning) {
  const assumed = new Set(planned.assumed);
  const doubt = (name) => (assumed.has(name) ? ", though the change may be yours" : "");
  return [
    ...(warning ? [warning] : []),
    ...planned.conflicts.map((name) => `Leave ${name}, which someone else has changed too`),
    ...planned.unsure.map((name) => `Leave ${name}, as its change may not be the agent’s`),
    ...planned.commits.map(keptCommit),
    ...planned.restored.map((name) => `Restore ${name}${doubt(name)}`),
    ...planned.removed.map((name) => `Remove ${name}${doubt(name)}`),
    ...planned.not_covered.map((name) => `Leave ${name}, which undo does not cover`),
  ].join("\n");
}

function keptCommit({ repository, branch, commit }) {
  const place = repository === ".git" ? branch : `${branch} of ${repository}`;
  return commit ? `Commit ${commit.slice(0, 7)} stays on ${place}` : `The branch ${place} stays deleted`;
}

function showOutcome(note, done, redo) {
  const left = [...done.conflicts, ...done.unsure];
  const more = left.length > MOST_IN_A_NOTE ? ` and ${left.length - MOST_IN_A_NOTE} more` : "";
  const success = redo ? "The changes were brought back." : "The changes were undone.";
  const lines = [done.restored.length || done.removed.length ? success : "No file was changed."];
  if (left.length) lines.push(`Left, as someone else may have changed them: ${left.slice(0, MOST_IN_A_NOTE).join(", ")}${more}.`);
  lines.push(...done.commits.map((it) => `${keptCommit(it)}.`));
  note.querySelector("span").textContent = lines.join("\n");
  note.querySelector("button").hidden = !left.length;
  note.classList.toggle("warn", left.length > 0);
  note.hidden = false;
}
