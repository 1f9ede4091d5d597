import { chmodSync, statSync } from "node:fs";

// Saved runs and memories contain whole conversations, so only their owner may read them.
export const privateFile = 0o600;
export const privateFolder = 0o700;

/**
 * Makes a world-readable file private. A file that is shared only with a group, or has another owner, is not changed.
 */
export function makePrivate(file: string): void {
  const stat = statSync(file, { throwIfNoEntry: false });
  if (!stat || (stat.mode & 0o004) === 0) return;
  try {
    chmodSync(file, privateFile);
  } catch (error) {
    // Some file systems have no modes, and some cannot be written to.
    if (!["EPERM", "ENOTSUP", "EROFS"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
  }
}
