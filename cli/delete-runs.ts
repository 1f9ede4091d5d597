import type { RunSource } from "../src/inspector/source.js";
import { isUsageError, messageOf } from "../src/util/errors.js";
import { printResult, say, usageError } from "./print.js";

export interface DeleteFlags {
  readonly delete?: string[];
  /** In seconds. */
  readonly prune?: number;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

interface Outcome {
  readonly deleted: string[];
  readonly kept: { readonly location: string; readonly reason: string }[];
  exitCode: number;
}

/** `troupe runs --delete` and `--prune`. It goes on after a run that it cannot delete. Returns the exit code. */
export async function deleteRuns(source: RunSource, flags: DeleteFlags): Promise<number> {
  const { delete: names, prune, dryRun, json } = flags;
  if (names && prune !== undefined) throw usageError("Give --delete or --prune, not both.");
  if (dryRun && prune === undefined) throw usageError("--dry-run shows what --prune would delete. Add --prune AGE.");
  const outcome: Outcome = { deleted: [], kept: [], exitCode: 0 };
  const before = prune === undefined ? undefined : Date.now() - prune * 1000;
  for (const location of before === undefined ? new Set(names) : await findOlder(source, before, outcome)) {
    const failure = dryRun ? undefined : await tryDelete(source, location, before);
    if (failure) {
      outcome.kept.push({ location, reason: failure.reason });
      outcome.exitCode = Math.max(outcome.exitCode, failure.exitCode);
    } else {
      outcome.deleted.push(location);
      // At once, so that an interrupted command has said what it deleted.
      if (!json) printResult(location);
    }
  }
  const { deleted, kept, exitCode } = outcome;
  if (json) printResult(JSON.stringify({ deleted, kept, dryRun }));
  for (const { location, reason } of kept) say(`Kept ${location}: ${reason}`, "yellow");
  say(`${dryRun ? "Would delete" : "Deleted"} ${deleted.length} ${deleted.length === 1 ? "run" : "runs"}.`);
  return exitCode;
}

async function findOlder(source: RunSource, before: number, { kept }: Outcome): Promise<string[]> {
  const older = (await source.list()).filter(({ updated }) => updated < before);
  for (const { location, state, error } of older) {
    if (state === "running" || state === "queued") kept.push({ location, reason: `It is ${state}.` });
    if (state === "damaged")
      kept.push({ location, reason: `Its age is unknown, so only --delete removes it. ${error}` });
  }
  return older.flatMap(({ location, state }) => (state === "stopped" || state === "killed" ? location : []));
}

/** A prune does not fail over a run that was taken up since it was listed. */
async function tryDelete(
  source: RunSource,
  location: string,
  before: number | undefined,
): Promise<{ reason: string; exitCode: number } | undefined> {
  const refused = before === undefined ? 2 : 0;
  try {
    if (await source.delete(location, { before })) return undefined;
    const reason = refused
      ? 'There is no such run. Name it as "troupe runs" does.'
      : "It has changed since it was listed.";
    return { reason, exitCode: refused };
  } catch (error) {
    return { reason: messageOf(error), exitCode: isUsageError(error) ? refused : 1 };
  }
}
