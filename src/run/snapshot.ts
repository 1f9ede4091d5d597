import { z } from "zod";
import type { StoredRun } from "../store/store.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { deepestJson, isTooDeep, tryJson } from "../util/json.js";
import { hasConcealed } from "../util/secrets.js";
import { check } from "../util/validate.js";
import { amountOf, type Spending, spendingSchema } from "./budget/ledger.js";
import { type Entry, entrySchema, kernelEntries, statusSchema } from "./entries.js";
import { warningSchema, warningToSave } from "./reporting/warnings.js";
import type { Run } from "./run.js";

/** The kernel's part of a snapshot. */
export const savedRunSchema = z.object({
  id: z.string().regex(/^[\w-]+$/),
  started: z.iso.datetime({ offset: true }),
  status: statusSchema,
  /** How many journal entries the snapshot includes. */
  entries: z.int().nonnegative(),
  ...kernelEntries.start.shape,
  spent: spendingSchema,
  workspace: z.string().optional(),
  warnings: z.array(warningSchema).optional(),
});
export type SavedRun = z.infer<typeof savedRunSchema>;

export function saveRun({ identity, status, journal, ledger, savedWorkspace, reporter, context }: Run): SavedRun {
  const { warnings } = reporter;
  return {
    ...identity,
    status,
    entries: journal.length,
    ...ledger.limits,
    context,
    spent: ledger.spent,
    workspace: savedWorkspace,
    warnings: warnings.length > 0 ? warnings.map(warningToSave) : undefined,
  };
}

/**
 * A snapshot's text, in pieces, since all of it may be more than a string can hold. `head` is read now. The items of
 * `lists` are read later, and must not change. Each gets a line, which reads well and is quick to write.
 */
export function snapshotPieces(run: Run, head: object, lists: Record<string, readonly object[]>): Iterable<string> {
  // A list of names reads best on one line. No text can match, as JSON escapes its line breaks.
  const start = JSON.stringify(head, null, 2).replace(/\[\n +("[^\n]{0,60}")\n +\]/g, "[$1]");
  function* pieces(): Generator<string> {
    yield run.conceal(start.slice(0, -"\n}".length));
    for (const [key, items] of Object.entries(lists)) {
      yield `,\n  "${key}": [`;
      for (const [index, item] of items.entries())
        yield `${index > 0 ? "," : ""}\n    ${run.conceal(JSON.stringify(item))}`;
      yield "\n  ]";
    }
    yield "\n}\n";
  }
  return pieces();
}

/** `later` are the entries that are about to be applied. */
export function restoreRun(
  run: Run,
  { id, started, status, entries, budget, invested, spent, workspace, context, warnings = [] }: SavedRun,
  later: Entry[],
): void {
  const lastStart = later.findLast((entry) => entry.kind === "start")?.value;
  const laterWarnings = later.flatMap(({ kind, value }) => (kind === "warning" ? [value] : []));
  run.reporter.restoreWarnings([...warnings, ...laterWarnings], run.status === "new");
  run.identity = { id, started };
  run.status = status;
  run.savedWorkspace = workspace;
  run.context = context ?? run.context;
  run.journal.reset(entries);
  run.ledger.spent = withAssumedCost(spent);
  run.ledger.load(lastStart ?? { budget, invested });
}

export function hasConcealedKeys({ snapshot, journal }: StoredRun): boolean {
  return hasConcealed(snapshot) || Boolean(journal?.records.some(hasConcealed));
}

/** A file may count unpriced calls without their tokens. They are then taken to be of average size. */
function withAssumedCost(spent: Spending): Spending {
  if (spent.unpricedCalls === 0 || spent.assumedCost !== undefined) return spent;
  const share = spent.unpricedCalls / Math.max(spent.calls, spent.unpricedCalls);
  return { ...spent, assumedCost: amountOf({ ...spent, cost: null }).dollars * share };
}

export const nothingChanged = "Nothing was changed. Correct it, or restore it from a copy.";

/** The JSON of a snapshot, unless it is of another of our formats or of a newer version. */
export function parseSnapshot(
  { snapshot, snapshotPlace }: StoredRun,
  ours: { format: string; version: number },
): unknown {
  let json: unknown;
  try {
    json = JSON.parse(snapshot);
  } catch (cause) {
    const offset = Number(
      /position (\d+)/.exec(messageOf(cause))?.[1] ??
        (/end of JSON/.test(messageOf(cause)) ? snapshot.length : Number.NaN),
    );
    const line = Number.isNaN(offset) ? "" : `:${snapshot.slice(0, offset).split("\n").length}`;
    throw new TroupeError(
      "INVALID_SAVE",
      `${snapshotPlace}${line} is not valid JSON (${messageOf(cause)}). ${nothingChanged}`,
      { cause },
    );
  }
  if (isTooDeep(json))
    throw new TroupeError(
      "INVALID_SAVE",
      `${snapshotPlace} is nested over ${deepestJson} levels deep. ${nothingChanged}`,
    );
  const { format, version } = Object(json);
  const kind = format === ours.format ? undefined : /^troupe-(team|graph)$/.exec(format)?.[1];
  if (kind)
    throw new TroupeError("INVALID_SAVE", `${snapshotPlace} is the run of a ${kind}. Resume it with that ${kind}.`);
  if (!(Number(version) > ours.version)) return json;
  throw new TroupeError(
    "INVALID_SAVE",
    `${snapshotPlace} has the newer format ${version}; this Troupe reads ${ours.version}. Upgrade Troupe to open it.`,
  );
}

export function damaged(place: string, what: string): TroupeError {
  return new TroupeError(
    "INVALID_SAVE",
    `${place} is damaged: ${what}. Nothing was changed. Restore the file from a copy, or delete this line ` +
      "and all after it to go on from there; the calls that they held are then made again.",
  );
}

export function assertOneRun({ id }: SavedRun, { journal, snapshotPlace }: StoredRun): void {
  if (!journal || journal.run === id) return;
  const remedy = "Put back the journal that belongs to it, or move this one away.";
  throw new TroupeError("INVALID_SAVE", `${snapshotPlace} and the journal beside it are of different runs. ${remedy}`);
}

/** One record of a journal, checked. */
export function parseEntry(record: string, shapes: Record<string, z.ZodType>, place: string): Entry {
  try {
    const entry = check(entrySchema, tryJson(record), "it is not an entry");
    const shape = Object.hasOwn(shapes, entry.kind) ? shapes[entry.kind] : undefined;
    if (shape) entry.value = check(shape, entry.value, `its ${entry.kind} is not valid`);
    return entry as Entry;
  } catch (error) {
    throw damaged(place, messageOf(error));
  }
}

/** The journal entries that are newer than a snapshot, checked. `values` gives the shape of each known kind. */
export function entriesAfter(saved: SavedRun, stored: StoredRun, values: Record<string, z.ZodType>): Entry[] {
  const { journal } = stored;
  if (!journal) return [];
  assertOneRun(saved, stored);
  const shapes = { ...kernelEntries, ...values };
  const entries: Entry[] = [];
  // From the end, so that a long run that stopped cleanly has nothing to parse.
  for (let index = journal.records.length - 1; index >= 0; index--) {
    const entry = parseEntry(journal.records[index] as string, shapes, journal.placeOf(index));
    if (entry.n <= saved.entries) break;
    entries.push(entry);
  }
  entries.reverse();
  const gap = entries.findIndex((entry, index) => entry.n !== saved.entries + index + 1);
  if (gap < 0) return entries;
  const place = journal.placeOf(journal.records.length - entries.length + gap);
  throw damaged(place, `entry ${saved.entries + gap + 1} should stand here`);
}
