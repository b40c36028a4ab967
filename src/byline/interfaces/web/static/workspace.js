// The folder that the user typed.

import { confirmed } from "./dom.js";
import { request } from "./requests.js";

/** Its absolute path. One that does not exist is made, if the user agrees. */
export async function chosenFolder(workspace) {
  const ask = async (more) => (await request("/workspace", { method: "POST", body: new URLSearchParams({ workspace, ...more }) })).json();
  const found = await ask();
  if (!found.missing) return found;
  if (await confirmed("Make this folder?", `${found.missing} does not exist yet.`, "Make it")) return ask({ make: "yes" });
  throw new Error("The folder was not made. Choose another.");
}
