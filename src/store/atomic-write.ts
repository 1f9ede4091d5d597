import fs from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makePrivate, privateFile } from "../util/file-modes.js";

const busyCodes = ["EBUSY", "EPERM", "EACCES"];
const renameTries = 8;

/** On Windows, a virus scanner or an editor may hold a file for a moment. */
export async function renamePatiently(from: string, to: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await fs.rename(from, to);
    } catch (error) {
      if (attempt === renameTries || !busyCodes.includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
      await sleep(10 * 2 ** (attempt - 1));
    }
  }
}

/** Replaces a file all or nothing, and durably. The caller owns the folder, so one temporary name is enough. */
export async function replaceFile(file: string, text: string): Promise<void> {
  const temporary = `${file}.tmp`;
  try {
    makePrivate(temporary);
    await fs.writeFile(temporary, text, { flush: true, mode: privateFile });
    await renamePatiently(temporary, file);
  } catch (error) {
    await fs.rm(temporary, { force: true });
    throw error;
  }
  // Windows can neither open nor sync a folder.
  if (process.platform === "win32") return;
  const folder = await fs.open(dirname(file), "r");
  await folder.sync().finally(() => folder.close());
}
