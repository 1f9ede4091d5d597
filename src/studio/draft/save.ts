import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, TroupeError } from "../../util/errors.js";
import { type DraftState, draftName } from "./draft.js";
import type { Plan } from "./plan.js";

/** Where drafts go. A name that a model chose could be a config's in the working folder. */
export const draftFolder = "workflows";

/** Writes a finished draft to a new file, and gives its path. A name that is taken gets a number. */
export function saveDraft(
  { plan, yaml = "" }: DraftState,
  folder: string,
  wanted = `${folder}/${draftName(plan as Plan)}.yaml`,
): string {
  try {
    mkdirSync(dirname(wanted), { recursive: true });
    let path = wanted;
    for (let number = 2; lstatSync(path, { throwIfNoEntry: false }); number++)
      path = wanted.replace(/(?=\.ya?ml$)|$/i, `-${number}`);
    writeFileSync(path, yaml, { flag: "wx" });
    return path;
  } catch (cause) {
    const message = `The draft could not be written to ${wanted} (${messageOf(cause)}). Check the disk and the folder's permissions.`;
    throw new TroupeError("STORAGE_FAILED", message, { cause });
  }
}
