import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { type Fork, fork } from "../src/history/fork/fork.js";
import { decodeText } from "../src/util/decode.js";
import { messageOf, TroupeError } from "../src/util/errors.js";
import { commandLine, describeUsage, printResult, reportFailure, say, shortPath, shortStorage } from "./print.js";
import { openStoreFlag, type StoreFlags, storeArguments } from "./store.js";

export interface ForkFlags extends StoreFlags {
  readonly round?: number;
  readonly node?: string;
  readonly edit?: string[];
  readonly storage?: string;
  readonly json?: boolean;
}

/** `troupe fork`. Returns the exit code. */
export async function forkRun(folder: string, flags: ForkFlags): Promise<number> {
  const { round, node, edit = [], storage, json } = flags;
  try {
    const edits = edit.map(readEdit);
    const created = await fork(folder, { round, node, edits }, storage, await openStoreFlag(flags));
    printResult(json ? JSON.stringify(created) : shortStorage(created.storage));
    printForkSummary(created, flags);
    return 0;
  } catch (error) {
    return reportFailure(error, json && {});
  }
}

type Edit = { what: string; text: string };

function readEdit(given: string): Edit {
  const [, what, text = ""] = /^([^=]+)=(.*)$/s.exec(given) ?? [];
  if (what === undefined)
    throw new TroupeError("INVALID_ARGUMENT", "--edit takes WHAT=TEXT or WHAT=@file, such as 2='A better answer'.");
  if (!text.startsWith("@") || text.startsWith("@@")) return { what, text: text.replace(/^@/, "") };
  return { what, text: readEditFile(what, text.slice(1)).replace(/\r?\n$/, "") };
}

function readEditFile(what: string, file: string): string {
  const failure = (why: string, remedy: string): TroupeError =>
    new TroupeError("INVALID_ARGUMENT", `Cannot read the edit of ${what} (${why}). ${remedy}`);
  let text: string | undefined;
  try {
    text = decodeText(readFileSync(file));
  } catch (cause) {
    throw failure(messageOf(cause), "Check the path. For a text that begins with @, write @@.");
  }
  if (text === undefined) throw failure("it is not UTF-8 text", "Save the file as UTF-8.");
  return text;
}

function printForkSummary({ storage, at, kept, workspace, toCopy, command, notes }: Fork, flags: StoreFlags): void {
  say(`Forked from ${at}. Kept, and not paid for again: ${describeUsage(kept)}.`, "green");
  for (const note of notes) say(`note: ${note}`, "yellow");
  if (workspace) say(`note: Its files are in ${shortPath(workspace)}, a copy of the workspace as it is now.`, "yellow");
  if (toCopy)
    say(`note: The run names ${shortPath(toCopy)} as its workspace. The fork copies it if you resume it.`, "yellow");
  const elsewhere = toCopy && toCopy !== resolve("workspace") ? ["--workspace", shortPath(toCopy)] : [];
  const where = ["--recover-path", shortStorage(storage), ...storeArguments(flags)];
  say(`To resume: ${commandLine([...command, ...where, ...elsewhere])}`);
}
