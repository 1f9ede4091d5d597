import { z } from "zod";
import type { Runtime } from "../agent/runtime.js";
import { savedQuestionSchema } from "../human/desk.js";
import { check } from "../run/check.js";
import { TroupeError } from "../run/errors.js";
import { finishedStepSchema } from "../run/journal.js";
import { entriesAfter, parseSnapshot, restoreRun, savedRunSchema, saveRun, startSchema } from "../run/recover.js";
import type { StoredRun } from "../run/store.js";
import { fieldsSchema } from "./keys.js";

const graphFormat = { format: "troupe-graph", version: 1 } as const;

const givenSchema = z.object({
  input: fieldsSchema,
  attributes: fieldsSchema.optional(),
  maxSteps: z.int().positive().optional(),
  /** The names of the files that came with a workflow's task. */
  attachments: z.array(z.string()).optional(),
  n_round: z.int().positive().optional(),
});
/** What a run was started with. */
export type Given = z.infer<typeof givenSchema>;

/** The team.json of a graph. storage/README.md describes it. */
const graphFileSchema = givenSchema.extend({
  format: z.literal(graphFormat.format),
  version: z.literal(graphFormat.version),
  name: z.string(),
  run: savedRunSchema,
  questions: z.array(savedQuestionSchema).default([]),
  steps: z.array(finishedStepSchema),
});

export function graphFileOf(runtime: Runtime, name: string, given: Given): string {
  const questions = runtime.desk.saved.length > 0 ? runtime.desk.saved : undefined;
  const head = JSON.stringify({ ...graphFormat, name, ...given, run: saveRun(runtime), questions, steps: [] }, null, 2);
  // One on each line, which reads well and is quick to write.
  const steps = runtime.journal.finishedWithin("").map((step) => `\n    ${JSON.stringify(step)}`);
  return runtime.scrubForStorage(`${head.slice(0, -"]\n}".length)}${steps.join(",")}\n  ]\n}\n`);
}

/** Puts a saved run into a new runtime, and gives what it was started with. */
export function restoreGraph(runtime: Runtime, stored: StoredRun, name: string): Given {
  const place = stored.snapshotPlace;
  const file = check(
    graphFileSchema,
    parseSnapshot(stored, graphFormat),
    `${place} is not a saved graph`,
    "INVALID_SAVE",
  );
  if (file.name !== name)
    throw new TroupeError(
      "INVALID_SAVE",
      `${place} is a run of the graph "${file.name}", and this one is "${name}". Resume it with that graph.`,
    );
  const entries = entriesAfter(file.run, stored, { start: startSchema, question: savedQuestionSchema });
  restoreRun(runtime, file.run, entries);
  runtime.desk.restore(file.questions);
  for (const step of file.steps) runtime.journal.remember(step);
  for (const entry of entries) runtime.journal.apply(entry);
  return givenSchema.parse(file);
}
