import { existsSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { savedRunSchema } from "../run/snapshot.js";
import { makePrivate } from "../util/file-modes.js";
import { tryJson } from "../util/json.js";
import { lastRecordOf } from "./journal-file.js";
import { linkLatest, statOf } from "./latest-link.js";

export const snapshotName = "team.json";
export const journalName = "journal.jsonl";
export const importedName = "team.imported.json";
export const reserveName = "journal.reserve";

const headSchema = z.object({
  run: savedRunSchema.pick({ id: true, started: true, status: true }).partial({ status: true }),
});
const lastEntrySchema = z.object({ kind: z.string(), value: z.object({ reason: z.string().optional() }) });
const unfinished = ["running", "failed", "budget", "waiting", "aborted"];

export function runIn(folder: string): z.infer<typeof headSchema>["run"] | undefined {
  const file = join(folder, snapshotName);
  if (!existsSync(file)) return undefined;
  return headSchema.safeParse(tryJson(new TextDecoder().decode(readFileSync(file)))).data?.run;
}

export function runFilesIn(folder: string): string[] {
  return [journalName, importedName, snapshotName].filter((name) => existsSync(join(folder, name)));
}

/** Whether the run in this folder was killed, failed, or stopped with work left that it was meant to do. */
export function isUnfinished(folder: string): boolean {
  const journal = join(folder, journalName);
  if (!existsSync(join(folder, snapshotName))) return false;
  // The journal first: it is newer than the snapshot, and its end is quick to read.
  if (existsSync(journal)) {
    const last = lastEntrySchema.safeParse(tryJson(lastRecordOf(journal))).data;
    if (last?.kind !== "fork") return last?.kind !== "stop" || unfinished.includes(last.value.reason ?? "");
  }
  return unfinished.includes(runIn(folder)?.status ?? "");
}

/** Gives the folder at `path` another name, and leaves a link in its place. */
export function replaceByLink(path: string, folder: string): void {
  linkLatest(path, folder, () => renameSync(path, folder));
  for (const name of runFilesIn(folder)) makePrivate(join(folder, name));
}

/** Whether a link may take the place of what is at `path`: not of the user's own link, mount or folder of other things. */
export function isReplaceable(path: string): boolean {
  const stat = statOf(path);
  if (!stat) return true;
  if (!stat.isDirectory() || stat.dev !== statSync(dirname(path)).dev) return false;
  const items = readdirSync(path, { withFileTypes: true });
  if (items.some((item) => item.isDirectory())) return false;
  return runFilesIn(path).length > 0 || items.every(({ name }) => name.endsWith(".lock"));
}
