import { z } from "zod";
import type { Runtime } from "../agent/services.js";
import { type Diagram, diagramSchema } from "../diagram/diagram.js";
import { savedQuestionSchema } from "../human/pending-questions.js";
import { finishedStepSchema } from "../run/journal.js";
import {
  checkSnapshot,
  entriesAfter,
  hasConcealedKeys,
  parseSnapshot,
  restoreRun,
  savedRunSchema,
  saveRun,
  startSchema,
} from "../run/snapshot.js";
import type { StoredRun } from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import { fieldsSchema } from "./keys.js";

export const graphFormat = { format: "troupe-graph", version: 1 } as const;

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
  version: z.literal(graphFormat.version),
  name: z.string(),
  run: savedRunSchema,
  questions: z.array(savedQuestionSchema).default([]),
  /** Only for those who look at the run, so a damaged one counts as none. */
  diagram: diagramSchema.optional().catch(undefined),
  steps: z.array(finishedStepSchema),
});

/** The kinds of entry that a graph has besides those of the kernel. */
export const graphEntries = { start: startSchema, question: savedQuestionSchema };

export function graphFileOf(runtime: Runtime, name: string, given: RunInput, drawn: Diagram | undefined): string {
  const questions = runtime.desk.saved.length > 0 ? runtime.desk.saved : undefined;
  const head = JSON.stringify({ ...graphFormat, name, ...given, run: saveRun(runtime), questions }, null, 2);
  const diagram = drawn
    ? `\n  "diagram": {\n    "nodes": ${linesOf(drawn.nodes, "    ")},\n    "edges": ${linesOf(drawn.edges, "    ")}\n  },`
    : "";
  const steps = linesOf(runtime.journal.finishedWithin(""), "  ");
  return runtime.scrubForStorage(`${head.slice(0, -"\n}".length)},${diagram}\n  "steps": ${steps}\n}\n`);
}

/** A list with one item on each line, which reads well and is quick to write. */
function linesOf(items: readonly object[], indent: string): string {
  return `[${items.map((item) => `\n${indent}  ${JSON.stringify(item)}`).join(",")}\n${indent}]`;
}

export function readGraphFile(stored: StoredRun): z.output<typeof graphFileSchema> {
  const what = `${stored.snapshotPlace} is not a saved graph`;
  return checkSnapshot(graphFileSchema, parseSnapshot(stored, graphFormat), what);
}

/** Puts a saved run into a new runtime, and gives what it was started with. */
export function restoreGraph(runtime: Runtime, stored: StoredRun, name: string): RunInput {
  const file = readGraphFile(stored);
  if (file.name !== name)
    throw new TroupeError(
      "INVALID_SAVE",
      `${stored.snapshotPlace} is a run of the graph "${file.name}", and this one is "${name}". Resume it with that graph.`,
    );
  const entries = entriesAfter(file.run, stored, graphEntries);
  restoreRun(runtime, file.run, entries);
  runtime.hasConcealedKeys = hasConcealedKeys(stored);
  runtime.desk.restore(file.questions);
  for (const step of file.steps) runtime.journal.remember(step);
  for (const entry of entries) runtime.journal.apply(entry);
  return runInputSchema.parse(file);
}
