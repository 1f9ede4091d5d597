import { z } from "zod";
import type { AgentRun } from "../agent/services.js";
import { type Diagram, diagramSchema } from "../diagram/diagram.js";
import { savedQuestionSchema } from "../human/pending-questions.js";
import { finishedStepSchema } from "../run/entries.js";
import { missingRecords, startOf } from "../run/recovery/missing-entries.js";
import {
  entriesAfter,
  hasConcealedKeys,
  parseSnapshot,
  restoreRun,
  savedRunSchema,
  saveRun,
  snapshotPieces,
} from "../run/snapshot.js";
import type { StoredRun } from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import { check } from "../util/validate.js";
import { fieldsSchema } from "./keys.js";

export const graphFormat = { format: "troupe-graph", version: 2 } as const;

export const runInputSchema = z.object({
  input: fieldsSchema,
  attributes: fieldsSchema.optional(),
  maxSteps: z.int().positive().optional(),
  /** The names of the files that came with a workflow's task. */
  attachments: z.array(z.string()).optional(),
  n_round: z.int().positive().optional(),
});
/** What a run was started with. */
export type RunInput = z.infer<typeof runInputSchema>;

/** The team.json of a graph. storage/README.md describes it. */
export const graphFileSchema = runInputSchema.extend({
  format: z.literal(graphFormat.format),
  version: z.literal([1, graphFormat.version]),
  name: z.string(),
  run: savedRunSchema,
  questions: z.array(savedQuestionSchema).default([]),
  /** Only for the inspector, so a damaged one is ignored. */
  diagram: diagramSchema.optional().catch(undefined),
  steps: z.array(finishedStepSchema),
});

/** The entry kinds that a graph adds to those of the kernel. */
export const graphEntries = { question: savedQuestionSchema };

export function graphSnapshot(
  run: AgentRun,
  name: string,
  given: RunInput,
  diagram: Diagram | undefined,
): Iterable<string> {
  const { saved } = run.services.questions;
  const head = {
    ...graphFormat,
    name,
    ...given,
    run: saveRun(run),
    questions: saved.length > 0 ? saved : undefined,
    diagram,
  };
  return snapshotPieces(run, head, { steps: run.journal.finishedWithin("") });
}

export function readGraphFile(stored: StoredRun): z.output<typeof graphFileSchema> {
  const what = `${stored.snapshotLocation} is not a saved graph`;
  return check(graphFileSchema, parseSnapshot(stored, graphFormat), what, "INVALID_SAVE");
}

/** Loads a saved run into a new one, and returns its input. */
export function restoreGraph(run: AgentRun, stored: StoredRun): RunInput {
  const { name } = run;
  const file = readGraphFile(stored);
  if (file.name !== name)
    throw new TroupeError(
      "INVALID_SAVE",
      `${stored.snapshotLocation} is a run of the graph "${file.name}", and this one is "${name}". Resume it with that graph.`,
    );
  const entries = entriesAfter(file.run, stored, graphEntries);
  const missing = missingRecords(file.run, stored, () => ({ start: startOf(file.run), steps: file.steps }));
  restoreRun(run, file.run, entries, missing);
  run.hasConcealedKeys = hasConcealedKeys(stored);
  run.services.questions.restore(file.questions);
  for (const step of file.steps) run.journal.setResult(step);
  for (const entry of entries) run.journal.apply(entry);
  return runInputSchema.parse(file);
}
