import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { TroupeError } from "troupe";
import type { Edits, Task } from "./cases.js";

/** Writes a task's files to a new folder: as the arms get them, or as its solution leaves them. */
export function layOut(task: Task, folder: string, state: "before" | "solved" = "before"): string {
  const { repository = {}, plant = {}, solution = {} } = task;
  mkdirSync(folder, { recursive: true });
  // The git history would reveal a planted bug.
  const filter = (path: string): boolean => basename(path) !== ".git";
  if (typeof repository === "string") cpSync(repository, folder, { recursive: true, verbatimSymlinks: true, filter });
  else apply(repository, folder, task);
  apply(state === "before" ? plant : solution, folder, task);
  return folder;
}

function apply(edits: Edits, folder: string, { name }: Task): void {
  for (const [file, edit] of Object.entries(edits)) {
    const path = join(folder, file);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof edit === "string") writeFileSync(path, edit);
    else {
      for (const { old, new: replacement } of edit) {
        const text = readFileSync(path, { encoding: "utf8", flag: "a+" });
        const inStyle = (passage: string): string =>
          text.includes("\r\n") ? passage.replace(/\r?\n/g, "\r\n") : passage;
        const parts = text.split(inStyle(old));
        if (parts.length !== 2)
          throw new TroupeError(
            "INVALID_ARGUMENT",
            `The task ${name} edits a passage that occurs ${parts.length - 1} times in ${file}. It must occur once:\n${old}`,
          );
        writeFileSync(path, parts.join(inStyle(replacement)));
      }
    }
  }
}
