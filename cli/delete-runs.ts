import type { RunSource } from "../src/inspector/source.js";
import type { RunSummary } from "../src/inspector/view.js";
import type { Store } from "../src/store/store.js";
import { deleteIdleThread } from "../src/threads/delete-idle.js";
import { parseExchangeName, parseThreadName } from "../src/threads/saved-thread.js";
import { isUsageError, messageOf } from "../src/util/errors.js";
import { printResult, say, usageError } from "./print.js";

export interface DeleteFlags {
  readonly delete?: string[];
  /** In seconds. */
  readonly prune?: number;
  readonly unfinished?: boolean;
  readonly dryRun?: boolean;
  /** In a store: the start of the names that are listed. */
  readonly prefix?: string;
  readonly json?: boolean;
}

interface Outcome {
  readonly deleted: string[];
  readonly kept: { readonly location: string; readonly reason: string }[];
  /** What may stay of the threads that were deleted. */
  readonly warnings: { readonly location: string; readonly message: string }[];
  exitCode: number;
}

/**
 * `troupe runs --delete` and `--prune`. It goes on after a run that it cannot delete. `store` is that of the source, if
 * it has one. Returns the exit code.
 */
export async function deleteRuns(source: RunSource, flags: DeleteFlags, store: Store | undefined): Promise<number> {
  const { delete: names, prune, dryRun, json } = flags;
  if (names && prune !== undefined) throw usageError("Give --delete or --prune, not both.");
  if (dryRun && prune === undefined) throw usageError("--dry-run shows what --prune would delete. Add --prune AGE.");
  if (flags.unfinished && prune === undefined) throw usageError("--unfinished widens --prune. Add --prune AGE.");
  const outcome: Outcome = { deleted: [], kept: [], warnings: [], exitCode: 0 };
  const before = prune === undefined ? undefined : Date.now() - prune * 1000;
  async function deleteOne(location: string): Promise<boolean> {
    const thread = parseThreadName(location);
    if (!store || !thread) return source.delete(location, { before });
    const warnings = await deleteIdleThread(store, thread, before);
    for (const message of warnings ?? []) {
      outcome.warnings.push({ location, message });
      say(`warning: ${location}: ${message}`, "yellow");
    }
    return warnings !== undefined;
  }
  for (const location of before === undefined ? new Set(names) : await findOlder(source, before, flags, outcome)) {
    const failure = dryRun ? undefined : await tryDelete(() => deleteOne(location), before);
    if (failure) {
      outcome.kept.push({ location, reason: failure.reason });
      outcome.exitCode = Math.max(outcome.exitCode, failure.exitCode);
    } else {
      outcome.deleted.push(location);
      // At once, so that an interrupted command has said what it deleted.
      if (!json) printResult(location);
    }
  }
  const { deleted, kept, warnings, exitCode } = outcome;
  if (json)
    printResult(JSON.stringify({ deleted, kept, warnings: warnings.length > 0 ? warnings : undefined, dryRun }));
  for (const { location, reason } of kept) say(`Kept ${location}: ${reason}`, "yellow");
  const threads = deleted.filter(parseThreadName).length;
  const count = (number: number, what: string): string => `${number} ${what}${number === 1 ? "" : "s"}`;
  const alsoThreads = threads > 0 ? ` and ${count(threads, "thread")}` : "";
  say(`${dryRun ? "Would delete" : "Deleted"} ${count(deleted.length - threads, "run")}${alsoThreads}.`);
  return exitCode;
}

/** What a prune deletes or keeps as a whole: a run, or a thread. A thread stands as its latest exchange does. */
interface Prunable extends Pick<RunSummary, "location" | "state" | "reason" | "error" | "updated"> {
  /** Set for a thread. */
  readonly latestExchange?: number;
}

async function findOlder(source: RunSource, before: number, flags: DeleteFlags, { kept }: Outcome): Promise<string[]> {
  const older = withWholeThreads(await source.list(), flags).filter(({ updated }) => updated < before);
  return older.flatMap((run) => {
    const reason = whyKept(run, flags);
    if (reason) kept.push({ location: run.location, reason });
    return reason ? [] : run.location;
  });
}

function withWholeThreads(runs: readonly RunSummary[], { prefix = "" }: DeleteFlags): Prunable[] {
  const all = new Map<string, Prunable>();
  for (const run of runs) {
    const exchange = parseExchangeName(run.location);
    if (!exchange) {
      all.set(run.location, run);
      continue;
    }
    const { thread, record: location, number } = exchange;
    if (!`exchange/${thread}/`.startsWith(prefix))
      throw usageError(`A thread is pruned as a whole, and ${prefix} may be a part of one. Give exchange/${thread}/.`);
    const other = all.get(location);
    const latest = other && Number(other.latestExchange) > number ? other : { ...run, latestExchange: number };
    all.set(location, { ...latest, location, updated: Math.max(run.updated, other?.updated ?? 0) });
  }
  return [...all.values()];
}

function whyKept({ state, reason, error }: Prunable, { unfinished }: DeleteFlags): string | undefined {
  if (state === "running" || state === "queued") return `It is ${state}.`;
  if (state === "damaged") return `Its age is unknown, so only --delete removes it. ${error}`;
  if (reason === "done" || unfinished) return undefined;
  return `It is unfinished (${reason ?? state}). To delete it too, add --unfinished.`;
}

/** A prune does not fail over a run that was taken up since it was listed. */
async function tryDelete(
  remove: () => Promise<boolean>,
  before: number | undefined,
): Promise<{ reason: string; exitCode: number } | undefined> {
  const refused = before === undefined ? 2 : 0;
  try {
    if (await remove()) return undefined;
    const reason = refused
      ? 'There is no such run. Name it as "troupe runs" does.'
      : "It has changed since it was listed.";
    return { reason, exitCode: refused };
  } catch (error) {
    return { reason: messageOf(error), exitCode: isUsageError(error) ? refused : 1 };
  }
}
