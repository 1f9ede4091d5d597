import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import type { RunStore } from "../../store/store.js";
import { refusal } from "./refusal.js";

/** The folder or the name of a fork, in the store of its original. Nothing is made yet. */
export async function chooseDestination(original: RunStore, requested: string | undefined): Promise<string> {
  if (original.folder) return chooseFolder(original, requested);
  let name = requested ?? `${original.name}-fork`;
  for (let copy = 2; await original.store.run(name).exists(); copy++) {
    if (requested !== undefined)
      throw refusal(`A run is saved as ${name}. Give --storage a new name, or leave it out.`);
    name = `${original.name}-fork-${copy}`;
  }
  return name;
}

/** `name` is the original as the user named it, and `location` its folder. */
function chooseFolder({ name: original, location }: RunStore, requested: string | undefined): string {
  if (requested === undefined) {
    let folder = `${original}-fork`;
    for (let copy = 2; existsSync(folder); copy++) folder = `${original}-fork-${copy}`;
    return folder;
  }
  const folder = resolve(requested);
  const remedy = "Give --storage a new or empty folder, or leave it out.";
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  if (`${realpathSync(existing)}${sep}`.startsWith(`${realpathSync(location)}${sep}`))
    throw refusal(`${folder} is the original's folder or is inside it, and a fork leaves that untouched. ${remedy}`);
  if (!statSync(existing).isDirectory()) throw refusal(`${existing} is a file. ${remedy}`);
  if (existing === folder && readdirSync(folder).length > 0) throw refusal(`${folder} is not empty. ${remedy}`);
  return folder;
}
