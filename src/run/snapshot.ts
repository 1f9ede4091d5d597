import { z } from "zod";
import { damaged, newerFormat, nothingChanged } from "../store/errors.js";
import { numberOfRecord, RepeatReader } from "../store/repeats.js";
import { expandLists, formatSnapshot, parseSnapshotJson } from "../store/snapshot-text.js";
import { runIdentitySchema, type StoredRun } from "../store/store.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { isTooDeep, maxJsonDepth } from "../util/json.js";
import { hasConcealed } from "../util/secrets.js";
import { check } from "../util/validate.js";
import { amountOf, type Spending, spendingSchema } from "./budget/ledger.js";
import { unsavedOptionsIn } from "./context/run-context.js";
import { summarySchema } from "./context/summaries.js";
import { type Entry, entrySchema, kernelEntries, statusSchema } from "./entries.js";
import { warningSchema, warningToSave } from "./reporting/warnings.js";
import type { Run } from "./run.js";

/** The kernel's part of a snapshot. */
export const savedRunSchema = z.object({
  ...runIdentitySchema.shape,
  status: statusSchema,
  /** How many journal entries the snapshot includes. */
  entries: z.int().nonnegative(),
  ...kernelEntries.start.shape,
  spent: spendingSchema,
  workspace: z.string().optional(),
  warnings: z.array(warningSchema).optional(),
  summaries: z.array(summarySchema).optional(),
});
export type SavedRun = z.infer<typeof savedRunSchema>;
type EntrySchemas = Record<string, z.ZodType>;

export function saveRun(run: Run): SavedRun {
  const { identity, status, journal, ledger, savedWorkspace, reporter, context } = run;
  const { warnings } = reporter;
  return {
    id: identity.id,
    started: identity.started,
    status,
    entries: journal.length,
    ...ledger.limits,
    context,
    ...run.unsavedOptions,
    spent: ledger.spent,
    workspace: savedWorkspace,
    warnings: warnings.length > 0 ? warnings.map(warningToSave) : undefined,
    summaries: run.summaries.saved,
  };
}

/** `head` is read now. The items of `lists` are read later, and must not change. */
export function snapshotPieces(run: Run, head: object, lists: Record<string, readonly object[]>): Iterable<string> {
  return formatSnapshot(head, lists, (json) => run.conceal(json));
}

/** `later` are the entries that are about to be applied, and `missing` the records that the journal still needs. */
export function restoreRun(run: Run, saved: SavedRun, later: Entry[], missing: string[] = []): void {
  const { id, started, status, entries, budget, invested, spent, workspace, context } = saved;
  const lastStart = later.findLast((entry) => entry.kind === "start")?.value;
  const laterWarnings = later.flatMap(({ kind, value }) => (kind === "warning" ? [value] : []));
  run.reporter.restoreWarnings([...(saved.warnings ?? []), ...laterWarnings], run.status === "new");
  run.identity = { id, started };
  run.status = status;
  run.savedWorkspace = workspace;
  run.context = context ?? run.context;
  run.recordedContext = status === "new" ? undefined : context;
  run.unsavedOptions = unsavedOptionsIn(saved);
  run.summaries.restore(saved.summaries);
  run.journal.reset(entries, missing);
  run.ledger.spent = withAssumedCost(spent);
  run.ledger.load(lastStart ?? { budget, invested });
}

export function hasConcealedKeys({ snapshot, journal }: StoredRun): boolean {
  return snapshot.some(hasConcealed) || Boolean(journal?.records.some(hasConcealed));
}

/** A file may count unpriced calls without their tokens. They are then taken to be of average size. */
function withAssumedCost(spent: Spending): Spending {
  if (spent.unpricedCalls === 0 || spent.assumedCost !== undefined) return spent;
  const share = spent.unpricedCalls / Math.max(spent.calls, spent.unpricedCalls);
  return { ...spent, assumedCost: amountOf({ ...spent, cost: null }).dollars * share };
}

/** The JSON of a snapshot. It refuses another of Troupe's formats, and a newer version. */
export function parseSnapshot(stored: StoredRun, expected: { format: string; version: number }): unknown {
  const { snapshotLocation } = stored;
  const json = parseSnapshotJson(stored);
  if (isTooDeep(json))
    throw new TroupeError(
      "INVALID_SAVE",
      `${snapshotLocation} is nested over ${maxJsonDepth} levels deep. ${nothingChanged}`,
    );
  const { format, version } = Object(json);
  const kind = format === expected.format ? undefined : /^troupe-(team|graph)$/.exec(format)?.[1];
  if (kind)
    throw new TroupeError("INVALID_SAVE", `${snapshotLocation} is the run of a ${kind}. Resume it with that ${kind}.`);
  if (Number(version) > expected.version) throw newerFormat(snapshotLocation, version, expected.version);
  return expandLists(json, snapshotLocation);
}

export function assertOneRun({ id }: SavedRun, { journal, snapshotLocation }: StoredRun): void {
  if (!journal || journal.run === id) return;
  const remedy = "Put back the journal that belongs to it, or move this one away.";
  throw new TroupeError(
    "INVALID_SAVE",
    `${snapshotLocation} and the journal beside it are of different runs. ${remedy}`,
  );
}

/** The next record of a journal, checked. */
export function parseEntry(record: string, schemas: EntrySchemas, place: string, reader: RepeatReader): Entry {
  try {
    const entry = check(entrySchema, reader.parse(record), "it is not an entry");
    const schema = Object.hasOwn(schemas, entry.kind) ? schemas[entry.kind] : undefined;
    if (schema) entry.value = check(schema, entry.value, `its ${entry.kind} is not valid`);
    return entry as Entry;
  } catch (error) {
    throw damaged(place, messageOf(error));
  }
}

/** The journal entries that are newer than a snapshot, checked. `values` has the schema of each known kind. */
export function entriesAfter(saved: SavedRun, stored: StoredRun, values: EntrySchemas): Entry[] {
  const { journal } = stored;
  if (!journal) return [];
  assertOneRun(saved, stored);
  const schemas = Object.assign({}, kernelEntries, values);
  // From the end, so that a long run that stopped cleanly has nothing to parse.
  const first = journal.records.findLastIndex((record) => numberOfRecord(record) <= saved.entries) + 1;
  const reader = new RepeatReader();
  reader.skip(journal.records.slice(0, first));
  const entries = journal.records
    .slice(first)
    .map((record, index) => parseEntry(record, schemas, journal.locateRecord(first + index), reader));
  const gap = entries.findIndex((entry, index) => entry.n !== saved.entries + index + 1);
  if (gap < 0) return entries;
  const place = journal.locateRecord(first + gap);
  throw damaged(place, `entry ${saved.entries + gap + 1} should stand here`);
}
