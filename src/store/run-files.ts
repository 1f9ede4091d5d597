import { existsSync, readdirSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { decodeText } from "../util/decode.js";
import { TroupeError } from "../util/errors.js";
import { makePrivate } from "../util/file-modes.js";
import { tryJson } from "../util/json.js";
import { readLastRecord } from "./journal-file.js";
import { linkLatest, tryLstat } from "./latest-link.js";
import { readChunks } from "./read-chunks.js";
import { parseSnapshotJson } from "./snapshot-text.js";
import { runIdentitySchema } from "./store.js";

export const snapshotName = "team.json";
export const journalName = "journal.jsonl";
export const importedName = "team.imported.json";
export const reserveName = "journal.reserve";

const headSchema = z.object({ run: runIdentitySchema.extend({ status: z.string().optional() }) });
const lastEntrySchema = z.object({ kind: z.string(), value: z.object({ reason: z.string().optional() }) });
const unfinishedStatuses = ["running", "failed", "budget", "waiting", "aborted"];

export function readSnapshotFile(file: string): string[] {
  return Array.from(readChunks(file), ({ bytes }) => {
    const text = decodeText(bytes);
    if (text !== undefined) return text;
    throw new TroupeError("INVALID_SAVE", `${file} is not UTF-8 text. Nothing was changed. Save it as UTF-8.`);
  });
}

/** The identity and status of the run in a folder. Undefined if it has no valid snapshot. */
export function readRunHead(folder: string): z.infer<typeof headSchema>["run"] | undefined {
  const file = join(folder, snapshotName);
  if (!existsSync(file)) return undefined;
  try {
    return headSchema.safeParse(parseSnapshotJson({ snapshot: readSnapshotFile(file), snapshotLocation: file })).data
      ?.run;
  } catch (error) {
    if (error instanceof TroupeError) return undefined;
    throw error;
  }
}

export function listRunFiles(folder: string): string[] {
  return [journalName, importedName, snapshotName].filter((name) => existsSync(join(folder, name)));
}

/** Whether the run in this folder was killed, failed, or stopped early. */
export function isUnfinished(folder: string): boolean {
  const journal = join(folder, journalName);
  if (!existsSync(join(folder, snapshotName))) return false;
  // The journal first: it is newer than the snapshot, and its end is quick to read.
  if (existsSync(journal)) {
    const last = lastEntrySchema.safeParse(tryJson(readLastRecord(journal))).data;
    if (last?.kind !== "fork") return last?.kind !== "stop" || unfinishedStatuses.includes(last.value.reason ?? "");
  }
  return unfinishedStatuses.includes(readRunHead(folder)?.status ?? "");
}

/** When the run in this folder was last written. Its journal is asked first, since copying a file changes its time. */
export function lastWritten(folder: string): number {
  const journal = join(folder, journalName);
  if (!existsSync(journal)) return statSync(join(folder, snapshotName)).mtimeMs;
  const { time } = Object(tryJson(readLastRecord(journal)));
  return typeof time === "number" ? time : statSync(journal).mtimeMs;
}

/** Renames the folder at `path`, and leaves a link in its place. */
export function replaceByLink(path: string, folder: string): void {
  linkLatest(path, folder, () => renameSync(path, folder));
  for (const name of listRunFiles(folder)) makePrivate(join(folder, name));
}

/** Whether a link may replace what is at `path`. The user's own link, mount or folder of other files must stay. */
export function isReplaceable(path: string): boolean {
  const stat = tryLstat(path);
  if (!stat) return true;
  if (!stat.isDirectory() || stat.dev !== statSync(dirname(path)).dev) return false;
  const items = readdirSync(path, { withFileTypes: true });
  if (items.some((item) => item.isDirectory())) return false;
  return listRunFiles(path).length > 0 || items.every(({ name }) => name.endsWith(".lock"));
}
