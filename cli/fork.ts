import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { createRun } from "../src/agent/services.js";
import { type Fork, fork } from "../src/history/fork/fork.js";
import { messageOf, TroupeError } from "../src/util/errors.js";
import { commandLine, describeUsage, printResult, reportFailure, say, shortPath } from "./print.js";

export interface ForkFlags {
  readonly round?: number;
  readonly node?: string;
  readonly edit?: string[];
  readonly storage?: string;
  readonly json?: boolean;
}

/** `troupe fork`. Gives the exit code. */
export async function forkRun(folder: string, { round, node, edit = [], storage, json }: ForkFlags): Promise<number> {
  try {
    const edits = edit.map(readEdit);
    const clean = withoutKeys(edits);
    const made = await fork(folder, { round, node, edits: clean }, storage);
    const notes = [...made.notes];
    if (clean.some(({ text }, index) => text !== edits[index]?.text))
      notes.push("An edit held an API key. The fork has [redacted] in its place.");
    printResult(json ? JSON.stringify({ ...made, notes }) : shortPath(made.storage));
    sayWhatWasMade({ ...made, notes });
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
  try {
    const read = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(text.slice(1)));
    // UTF-16 with no byte order mark may pass for UTF-8.
    if (read.includes("\0")) throw new TypeError("It has null bytes");
    return { what, text: read.replace(/\r?\n$/, "") };
  } catch (cause) {
    const remedy =
      cause instanceof TypeError
        ? "Save the file as UTF-8."
        : "Check the path. For a text that begins with @, write @@.";
    throw new TroupeError("INVALID_ARGUMENT", `Cannot read the edit of ${what} (${messageOf(cause)}). ${remedy}`);
  }
}

function withoutKeys(edits: readonly Edit[]): readonly Edit[] {
  if (edits.length === 0) return edits;
  const run = createRun();
  // Reading the configs is what makes their keys known.
  run.services.loadConfig();
  return edits.map(({ what, text }) => ({ what, text: run.secrets.scrub(text) }));
}

function sayWhatWasMade({ storage, at, kept, workspace, toCopy, notes }: Fork): void {
  say(`Forked from ${at}. Kept, and not paid for again: ${describeUsage(kept)}.`, "green");
  for (const note of notes) say(`note: ${note}`, "yellow");
  if (workspace) say(`note: Its files are in ${shortPath(workspace)}, a copy of the workspace as it is now.`, "yellow");
  if (toCopy)
    say(
      `note: The run names ${shortPath(toCopy)} as its workspace. The fork copies it if you carry on with it.`,
      "yellow",
    );
  const elsewhere = toCopy && toCopy !== resolve("workspace") ? ["--workspace", shortPath(toCopy)] : [];
  say(`To carry on: ${commandLine(["run", "FILE", "--recover-path", shortPath(storage), ...elsewhere])}`);
}
