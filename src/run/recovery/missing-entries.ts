import { numberOfRecord } from "../../store/repeats.js";
import type { StoredRun } from "../../store/store.js";
import type { FinishedStep, NewEntry, StartValue } from "../entries.js";

/** What a snapshot shows of the entries that were made as its run started. */
export interface StartEvidence {
  readonly start: StartValue;
  /** Its finished steps. The answers that were given while the run was stopped are among them. */
  readonly steps: readonly FinishedStep[];
  /** The migration and the messages from outside that the journal lacks, oldest first. */
  readonly messages?: readonly NewEntry[];
}

/**
 * A start saves its snapshot first, and then the entries that the snapshot counts: messages, answers and `start` itself.
 * After a kill in between, this makes their records again. It gives none unless the snapshot accounts for exactly
 * those that are missing, as it does not if it was saved in the middle of a run.
 */
export function missingRecords(
  { status, entries }: { readonly status: string; readonly entries: number },
  { journal }: StoredRun,
  readEvidence: () => StartEvidence,
): string[] {
  const lastRecord = journal?.records.at(-1);
  const last = lastRecord === undefined ? 0 : numberOfRecord(lastRecord);
  if (status !== "running" || last >= entries) return [];
  const { start, steps, messages = [] } = readEvidence();
  const answers = steps.filter(({ n }) => n > last).sort((a, b) => a.n - b.n);
  if (answers.some(({ kind, n }) => kind !== "answer" || n >= entries)) return [];
  if (last + messages.length + answers.length + 1 !== entries) return [];
  const missing: object[] = [...messages, { kind: "start", value: start }];
  for (const answer of answers) missing.splice(answer.n - last - 1, 0, answer);
  return missing.map((entry, index) => JSON.stringify({ n: last + index + 1, time: Date.now(), ...entry }));
}

/** The kernel's part of the `start` entry that a snapshot was saved with. */
export function startOf({ budget, invested, context, hasMiddleware, hasServices }: StartValue): StartValue {
  return { budget, invested, context, hasMiddleware, hasServices };
}
